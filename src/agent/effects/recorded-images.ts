import { isAbsolute, relative } from "node:path";
import { z } from "zod";
import { entrySchema } from "../../run/journal.js";
import type { Step } from "../../run/step.js";
import type { RunStore } from "../../store/store.js";
import { isWithin } from "../../tools/workspace.js";
import { shortHash } from "../../util/ids.js";
import { tryJson } from "../../util/json.js";
import type { Runtime } from "../services.js";
import { type ImageInput, imageUrl, isImageFile } from "./images.js";

const idSchema = z.string();
/** An image as a `data:` URL, or the path of the earlier step that has it. */
const contentSchema = z.object({ url: z.string().optional(), at: z.string().optional() });

/** For each journal, the step that has each image. */
const stored = new WeakMap<RunStore, Map<string, string>>();

/** The URL to send for one of the `images` of `ctx.ask`. A file is recorded, so that a resume sends what it held then. */
export async function recordedImage(runtime: Runtime, scope: Step, image: ImageInput): Promise<string> {
  if (typeof image !== "string" || !isImageFile(image)) return imageUrl(image);
  const name = scope.numbered(`read image ${scope.hashOf(portablePath(runtime, image))}`);
  const read = { kind: "image", name, schema: idSchema };
  const known = scope.recorded(read);
  const saved = known && (await savedImage(runtime, scope, known, image));
  if (saved) return saved;

  const url = await imageUrl(image);
  const id = shortHash(url, 32);
  keepImage(runtime, scope, id, url);
  scope.instant(read, () => id);
  return url;
}

/** A replay and a fork have their workspace in another place. */
function portablePath(runtime: Runtime, path: string): string {
  if (!isAbsolute(path)) return path;
  const folders = [runtime.workspacePath, ...(runtime.recording ? [runtime.workspace] : [])];
  const workspace = folders.find((folder) => isWithin(folder, path));
  return workspace ? `workspace ${relative(workspace, path)}` : path;
}

function contentOf(id: string) {
  return { kind: "image", name: `image ${id}`, schema: contentSchema };
}

function keepImage({ store, journal }: Runtime, scope: Step, id: string, url: string): void {
  const spec = contentOf(id);
  const path = scope.pathOf(spec.name);
  const steps = (store && stored.get(store)) ?? new Map<string, string>();
  if (store) stored.set(store, steps);
  const earlier = steps.get(id);
  const { at } = scope.instant(spec, () => (earlier && earlier !== path ? { at: earlier } : { url }));
  steps.set(id, at ?? path);
  // A snapshot must be enough on its own, and may not have the earlier step.
  const step = at && journal.replay(path);
  if (step) step.value = { url };
}

/** Undefined if the image is lost: the file has changed, and the journal no longer has the step that stored it. */
async function savedImage(runtime: Runtime, scope: Step, id: string, file: string): Promise<string | undefined> {
  const { url, at } = scope.recorded(contentOf(id)) ?? {};
  if (url !== undefined || at === undefined) return url;
  if (runtime.recording) return runtime.recording.valueAt(at, contentSchema)?.url;
  // The file has seldom changed, and is much quicker to read than the journal.
  const now = await imageUrl(file).catch(() => "");
  const found = shortHash(now, 32) === id ? now : await imageInJournal(runtime.store, at);
  if (found) keepImage(runtime, scope, id, found);
  return found;
}

async function imageInJournal(store: RunStore | undefined, path: string): Promise<string | undefined> {
  const field = `"path":${JSON.stringify(path)}`;
  const record = (await store?.peek())?.journal?.records.find((each) => each.includes(field));
  return contentSchema.safeParse(entrySchema.safeParse(tryJson(record ?? "")).data?.value).data?.url;
}
