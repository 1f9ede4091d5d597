import { mkdir, rm, rmdir } from "node:fs/promises";
import { dirname, join } from "node:path";
import { TroupeError } from "../../../util/errors.js";
import { ensureCached, requireRoom } from "./cache.js";
import { type HubFile, modelSizes, type PublishedModel } from "./catalog.js";
import { convert } from "./convert.js";
import { download, sizeOnDisk } from "./download.js";
import { isGguf } from "./gguf.js";
import type { Hub, Transfer } from "./hub.js";
import { formatSize, type ProgressListener, startProgress } from "./progress.js";
import type { ModelSource } from "./source.js";

interface Job {
  readonly hub: Hub;
  /** Holds what has been downloaded until the model is whole, however many runs that takes. */
  readonly folder: string;
  readonly listener: ProgressListener;
}

/** Puts the source's GGUF file at `source.path`, unless it is there already. */
export async function obtain(
  source: ModelSource,
  proxy: string | undefined,
  listener: ProgressListener,
): Promise<void> {
  if (source.kind === "disk") return;
  const folder = `${source.path}.download`;
  await ensureCached(source.path, listener, async (draft) => {
    // The HTTP client is slow to import, and only a first run needs it.
    const hub = new (await import("./hub.js")).Hub(proxy, listener.signal);
    const job = { hub, folder, listener };
    try {
      await mkdir(folder, { recursive: true });
      return await (source.kind === "hub" ? fetchGguf(job, source.file) : fetchAndConvert(job, source.model, draft));
    } finally {
      // This removes it only if it is empty.
      await rmdir(folder).catch(() => {});
      await hub.close();
    }
  });
  // A read-only cache is still a usable one.
  await rm(folder, { recursive: true, force: true }).catch(() => {});
}

async function fetchGguf(job: Job, file: HubFile): Promise<string> {
  const { hub, folder, listener } = job;
  const name = `${file.repo}/${file.path}`;
  const target = join(folder, "model.part");
  let report: ((bytes: number) => void) | undefined;
  async function onStart({ size, sha256, start }: Transfer): Promise<void> {
    if (report) return;
    if (sha256 === undefined) listener.notice(`${hub.host} reports no checksum for ${name}, so none is checked.`);
    await requireRoom(folder, (size ?? 0) - (await sizeOnDisk(target)));
    report = announceDownload(job, name, size, start);
  }
  await download(hub, file, target, { signal: listener.signal, onStart, onProgress: (bytes) => report?.(bytes) });
  if (await isGguf(target)) return target;
  await rm(target);
  throw new TroupeError(
    "DOWNLOAD_FAILED",
    `What ${hub.host} sent for ${name} is not a GGUF file. Check llm.model, HF_ENDPOINT and your proxy.`,
  );
}

async function fetchAndConvert(job: Job, model: PublishedModel, draft: string): Promise<string> {
  const { hub, folder, listener } = job;
  const { name, repo, revision, quantization, files } = model;
  const { signal } = listener;
  const sizes = modelSizes(model);
  let kept = 0;
  for (const path of Object.keys(files)) kept += await sizeOnDisk(join(folder, path));
  await requireRoom(folder, sizes.download - kept + sizes.converted);

  const report = announceDownload(job, repo, sizes.download, kept);
  let done = 0;
  for (const [path, pinned] of Object.entries(files)) {
    const onProgress = (bytes: number): void => report(done + bytes);
    await download(hub, { repo, revision, path }, join(folder, path), { pinned, signal, onProgress });
    done += pinned.size;
  }
  const onProgress = startProgress(listener, `Converting ${name}, which is needed only once`);
  await convert(folder, draft, { name, quantization, signal, onProgress });
  return draft;
}

function announceDownload(
  { hub, folder, listener }: Job,
  name: string,
  size: number | undefined,
  kept: number,
): (bytes: number) => void {
  const whole = size === undefined ? "size unknown" : formatSize(size);
  const amount = kept > 0 ? `${whole}, of which ${formatSize(kept)} are here from an earlier try` : whole;
  const report = startProgress(listener, `Downloading ${name} (${amount}) from ${hub.host} to ${dirname(folder)}`);
  return (bytes) => {
    if (size) report(bytes / size);
  };
}
