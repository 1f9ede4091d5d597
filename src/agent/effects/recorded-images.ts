import { isAbsolute } from "node:path";
import { z } from "zod";
import { entrySchema } from "../../run/entries.js";
import type { ValueSpec } from "../../run/step.js";
import type { RunStore } from "../../store/store.js";
import { shortHash } from "../../util/ids.js";
import { tryJson } from "../../util/json.js";
import type { AgentStep } from "../services.js";
import { type ImageInput, imageUrl, isImageFile } from "./images.js";

const idSchema = z.string();
/** An image as a `data:` URL, or the path of the earlier step that has it. */
const contentSchema = z.object({ url: z.string().optional(), at: z.string().optional() });

/** For each journal, the step that has each image. */
const stored = new WeakMap<RunStore, Map<string, string>>();

/** The URL to send for one of the `images` of `ctx.ask`. A file is recorded, so that a resume sends what it held then. */
export async function recordedImage(step: AgentStep, image: ImageInput): Promise<string> {
  if (typeof image !== "string" || !isImageFile(image)) return imageUrl(image);
  const name = step.numbered(`read image ${step.hashOf(portablePath(step, image))}`);
  const read = { kind: "image", name, schema: idSchema } as const;
  const known = step.recordedValue(read);
  const saved = known && (await savedImage(step, known, image));
  if (saved) return saved;

  const url = await imageUrl(image);
  const id = shortHash(url, 32);
  keepImage(step, id, url);
  step.recordValue(read, () => id);
  return url;
}

/** A fork has its workspace in another place. */
function portablePath({ run }: AgentStep, path: string): string {
  const inWorkspace = isAbsolute(path) ? run.services.workspace.relativePath(path) : undefined;
  return inWorkspace === undefined ? path : `workspace ${inWorkspace}`;
}

function contentOf(id: string): ValueSpec<z.infer<typeof contentSchema>> {
  return { kind: "image", name: `image ${id}`, schema: contentSchema };
}

function keepImage(step: AgentStep, id: string, url: string): void {
  const { store, journal } = step.run;
  const spec = contentOf(id);
  const path = step.pathOf(spec.name);
  const steps = (store && stored.get(store)) ?? new Map<string, string>();
  if (store) stored.set(store, steps);
  const earlier = steps.get(id);
  const { at } = step.recordValue(spec, () => (earlier && earlier !== path ? { at: earlier } : { url }));
  steps.set(id, at ?? path);
  // A snapshot must be enough on its own, and may not have the earlier step.
  const result = at && journal.useResult(path);
  if (result) result.value = { url };
}

/** Undefined if the image is lost: the file has changed, and the journal no longer has the step that stored it. */
async function savedImage(step: AgentStep, id: string, file: string): Promise<string | undefined> {
  const { url, at } = step.recordedValue(contentOf(id)) ?? {};
  if (url !== undefined || at === undefined) return url;
  // The file has seldom changed, and is much quicker to read than the journal.
  const now = await imageUrl(file).catch(() => "");
  const found = shortHash(now, 32) === id ? now : await imageInJournal(step.run.store, at);
  if (found) keepImage(step, id, found);
  return found;
}

async function imageInJournal(store: RunStore | undefined, path: string): Promise<string | undefined> {
  const field = `"path":${JSON.stringify(path)}`;
  const record = (await store?.peek())?.journal?.records.find((each) => each.includes(field));
  return contentSchema.safeParse(entrySchema.safeParse(tryJson(record ?? "")).data?.value).data?.url;
}
