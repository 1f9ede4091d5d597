import { dirname, join } from "node:path";
import { TroupeError } from "../../run/errors.js";
import { ensureCached, requireRoom } from "./cache.js";
import type { HubFile, PublishedModel } from "./catalog.js";
import { convert } from "./convert.js";
import { isGguf } from "./gguf.js";
import type { Hub } from "./hub.js";
import { formatSize, startProgress, type Watcher } from "./progress.js";
import type { ModelSource } from "./source.js";

/** Q8_0 takes 34 bytes for every 64 of BF16. */
const convertedShare = 0.54;

/** Puts the source's GGUF file at `source.path`, unless it is there already. */
export async function obtain(source: ModelSource, proxy: string | undefined, watcher: Watcher): Promise<void> {
  if (source.kind === "disk") return;
  await ensureCached(source.path, watcher, async (draft) => {
    // The HTTP client is slow to import, and only a first run needs it.
    const hub = new (await import("./hub.js")).Hub(proxy, watcher.signal);
    try {
      if (source.kind === "hub") await fetchGguf(hub, source.file, source.path, draft, watcher);
      else await fetchAndConvert(hub, source.model, source.path, draft, watcher);
    } finally {
      await hub.close();
    }
  });
}

async function fetchGguf(hub: Hub, file: HubFile, path: string, draft: string, watcher: Watcher): Promise<void> {
  const name = `${file.repo}/${file.path}`;
  const transfer = await hub.open(file);
  if (transfer.sha256 === undefined) watcher.notice(`${hub.host} reports no checksum for ${name}, so none is checked.`);
  await requireRoom(path, transfer.size ?? 0);
  await transfer.save(draft, announceDownload(hub, name, transfer.size, path, watcher));
  if (!(await isGguf(draft))) {
    throw new TroupeError(
      "DOWNLOAD_FAILED",
      `What ${hub.host} sent for ${name} is not a GGUF file. Check llm.model, HF_ENDPOINT and your proxy.`,
    );
  }
}

async function fetchAndConvert(
  hub: Hub,
  model: PublishedModel,
  path: string,
  draft: string,
  watcher: Watcher,
): Promise<void> {
  const { name, repo, revision, quantization, files } = model;
  const size = Object.values(files).reduce((sum, file) => sum + file.size, 0);
  await requireRoom(path, size * (1 + convertedShare));

  const onBytes = announceDownload(hub, repo, size, path, watcher);
  for (const [file, checksum] of Object.entries(files)) {
    const transfer = await hub.open({ repo, revision, path: file }, checksum);
    await transfer.save(join(dirname(draft), file), onBytes);
  }
  const onProgress = startProgress(watcher, `Converting ${name}, which is needed only once`);
  await convert(dirname(draft), draft, { name, quantization, signal: watcher.signal, onProgress });
}

function announceDownload(
  hub: Hub,
  name: string,
  size: number | undefined,
  path: string,
  watcher: Watcher,
): (bytes: number) => void {
  const amount = size === undefined ? "size unknown" : formatSize(size);
  const report = startProgress(watcher, `Downloading ${name} (${amount}) from ${hub.host} to ${dirname(path)}`);
  let received = 0;
  return (bytes) => {
    received += bytes;
    if (size) report(received / size);
  };
}
