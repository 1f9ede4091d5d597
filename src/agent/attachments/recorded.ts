import { isAbsolute } from "node:path";
import { z } from "zod";
import { entrySchema } from "../../run/entries.js";
import type { ValueSpec } from "../../run/step.js";
import type { RunStore } from "../../store/store.js";
import { shortHash } from "../../util/ids.js";
import { tryJson } from "../../util/json.js";
import type { AgentStep } from "../services.js";
import { type AttachmentInputs, type Attachments, frozenAttachments } from "./attachments.js";
import { type FileInput, loadFile, type MessageFile, messageFileSchema } from "./files.js";
import { type ImageInput, loadImage } from "./images.js";
import { isPath } from "./source.js";

const idSchema = z.string();
/** An image as a `data:` URL, a file, or the path of the earlier step that has it. */
const contentSchema = z.object({
  url: z.string().optional(),
  file: messageFileSchema.optional(),
  at: z.string().optional(),
});
type Content = z.infer<typeof contentSchema>;

/** What differs between images and files. */
interface Kind<Input, Loaded> {
  readonly kind: "image" | "document";
  load(input: Input | string): Loaded;
  idOf(loaded: Loaded, step: AgentStep): string;
  toContent(loaded: Loaded): Content;
  fromContent(content: Content): Loaded | undefined;
}

const imageKind: Kind<ImageInput, string> = {
  kind: "image",
  load: loadImage,
  idOf: (url) => shortHash(url, 32),
  toContent: (url) => ({ url }),
  fromContent: ({ url }) => url,
};
// A text is saved as text, so that keys in it are concealed.
const fileKind: Kind<FileInput, MessageFile> = {
  kind: "document",
  load: loadFile,
  idOf: (file, { run }) => run.secrets.hashOf(JSON.stringify(file), 32),
  toContent: (file) => ({ file }),
  fromContent: ({ file }) => file,
};

/** For each journal, the step that has each content. */
const stored = new WeakMap<RunStore, Map<string, string>>();

/** Reads the attachments of a step. What a path held is recorded, so that a resume gets the same. */
export async function recordedAttachments(
  step: AgentStep,
  { images = [], files = [] }: AttachmentInputs,
): Promise<Attachments> {
  const [urls, loaded] = await Promise.all([
    Promise.all(images.map((image) => recorded(step, imageKind, image))),
    Promise.all(files.map((file) => recorded(step, fileKind, file))),
  ]);
  return frozenAttachments({ images: urls, files: loaded });
}

async function recorded<Input, Loaded>(step: AgentStep, of: Kind<Input, Loaded>, input: Input): Promise<Loaded> {
  if (!isPath(input)) return of.load(input);
  const name = step.numbered(`read ${of.kind} ${step.hashOf(portablePath(step, input))}`);
  const read = { kind: of.kind, name, schema: idSchema };
  const known = step.recordedValue(read);
  const saved = known && (await findSaved(step, of, known, input));
  if (saved) return saved;

  const loaded = of.load(input);
  const id = of.idOf(loaded, step);
  keep(step, contentOf(of.kind, id), of.toContent(loaded));
  step.recordValue(read, () => id);
  return loaded;
}

/** A fork has its workspace in another place. */
function portablePath({ run }: AgentStep, path: string): string {
  const inWorkspace = isAbsolute(path) ? run.services.workspace.relativePath(path) : undefined;
  return inWorkspace === undefined ? path : `workspace ${inWorkspace}`;
}

function contentOf(kind: "image" | "document", id: string): ValueSpec<Content> {
  return { kind, name: `${kind} ${id}`, schema: contentSchema };
}

function keep(step: AgentStep, spec: ValueSpec<Content>, content: Content): void {
  const { store, journal } = step.run;
  const path = step.pathOf(spec.name);
  const steps = (store && stored.get(store)) ?? new Map<string, string>();
  if (store) stored.set(store, steps);
  const earlier = steps.get(spec.name);
  const { at } = step.recordValue(spec, () => (earlier && earlier !== path ? { at: earlier } : content));
  steps.set(spec.name, at ?? path);
  // A snapshot must be enough on its own, and may not have the earlier step.
  const result = at && journal.useResult(path);
  if (result) result.value = content;
}

/** Undefined if the content is lost: the file has changed, and the journal no longer has the step that stored it. */
async function findSaved<Input, Loaded>(
  step: AgentStep,
  of: Kind<Input, Loaded>,
  id: string,
  path: string,
): Promise<Loaded | undefined> {
  const spec = contentOf(of.kind, id);
  const content = step.recordedValue(spec) ?? {};
  if (content.at === undefined) return of.fromContent(content);
  // The file has seldom changed, and is much quicker to read than the journal.
  const now = await (async () => of.load(path))().catch(() => undefined);
  const found = now && of.idOf(now, step) === id ? now : of.fromContent(await contentInJournal(step, content.at));
  if (found) keep(step, spec, of.toContent(found));
  return found;
}

async function contentInJournal({ run }: AgentStep, path: string): Promise<Content> {
  const field = `"path":${JSON.stringify(path)}`;
  const record = (await run.store?.peek())?.journal?.records.find((each) => each.includes(field));
  return run.reveal(contentSchema.safeParse(entrySchema.safeParse(tryJson(record ?? "")).data?.value).data ?? {});
}
