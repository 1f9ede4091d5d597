import { isolateHistory, redo, redoDepth, undo, undoDepth } from "@codemirror/commands";
import { type Annotation, Transaction } from "@codemirror/state";
import { EditorView, type ViewUpdate } from "@codemirror/view";
import { messageOf } from "../../../util/errors.js";
import type { Place, PlacedFinding } from "../../../workflow/edit/place.js";
import type { Edit } from "../../../workflow/edit/slot-change.js";
import { merge, splicesBetween } from "../../../workflow/edit/versions.js";
import { WorkflowText } from "../../../workflow/edit/workflow-text.js";
import type { FileVersion } from "../../editor-view.js";
import { request } from "../state/api.js";
import { readFile, writeFile } from "./api.js";
import { forgetUnsaved, keepUnsaved, readUnsaved } from "./unsaved.js";
import { createYamlView, lineOf, markFindings } from "./yaml-view.js";

const CHECK_DELAY_MS = 200;
const ownStep = isolateHistory.of("full");
const sessions = new Map<string, Session>();

/** The session of a file, or why it cannot be opened. A session lasts as long as the page, and keeps its history. */
export async function openSession(file: string): Promise<Session | string> {
  const { value, error } = await readFile(file);
  if (!value) return [...sessions.values()].find((session) => session.file === file) ?? error;
  if (!value.version && !readUnsaved(value.id)) return `There is no file ${file}. It may have been moved.`;
  const session = sessions.get(value.id) ?? new Session(file, value);
  sessions.set(value.id, session);
  return session;
}

/** One open file. The text of `view` is the workflow, and all else is read from that. */
export class Session {
  readonly file: string;
  readonly view: EditorView;
  /** The version that the text was made from. */
  base: FileVersion;
  /** Set while the file has another version, and there are unsaved changes. */
  conflict: FileVersion | undefined;
  parsed: WorkflowText;
  /** From the last text that was valid YAML. */
  root: Place | undefined;
  /** Undefined until the text has been checked. */
  findings: readonly PlacedFinding[] | undefined;
  /** Why the latest edit or save failed. */
  error: string | undefined;
  /** Why the text could not be checked. */
  checkError: string | undefined;
  /** Goes up at each change. */
  revision = 0;
  /** Told when a person moves the cursor in the YAML. */
  onCursor: ((line: number) => void) | undefined;
  readonly #listeners = new Set<() => void>();
  #typing: { field: string; start: WorkflowText; result: WorkflowText } | undefined;
  #checkTimer: number | undefined;
  /** Reads and saves take turns, or a slow read would bring back an old version. */
  #queue: Promise<unknown> = Promise.resolve();

  constructor(file: string, saved: FileVersion) {
    const unsaved = readUnsaved(saved.id);
    this.file = file;
    this.base = unsaved?.base ?? saved;
    this.parsed = new WorkflowText(this.base.text);
    this.root = this.parsed.root;
    this.view = createYamlView(this.base.text, (update) => this.#onUpdate(update));
    if (unsaved) this.#setText(new WorkflowText(unsaved.text), ownStep);
    this.#onFileRead(saved);
  }

  get isDirty(): boolean {
    return this.parsed.text !== this.base.text || !this.base.version;
  }

  get canUndo(): boolean {
    return undoDepth(this.view.state) > 0;
  }

  get canRedo(): boolean {
    return redoDepth(this.view.state) > 0;
  }

  readonly subscribe = (listener: () => void): (() => void) => {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  };

  readonly undo = (): void => void undo(this.view);
  readonly redo = (): void => void redo(this.view);

  /** Makes edits as one step of the history. */
  edit(edits: readonly Edit[]): void {
    this.#attempt(() => this.#setText(this.parsed.apply(edits), ownStep));
  }

  /** A keystroke in a field. It edits the text as it was before the first one, so that a passing value leaves no quotes. */
  type(edit: Edit, field: Place): void {
    const name = JSON.stringify(field.path);
    const continues = this.#typing?.field === name && this.#typing.result === this.parsed;
    const start = (continues && this.#typing?.start) || this.parsed;
    this.#attempt(() => {
      const result = start.apply([edit]);
      this.#typing = { field: name, start, result };
      this.#setText(result, continues ? Transaction.userEvent.of("input.type") : isolateHistory.of("before"));
    });
  }

  /** Puts the YAML's cursor on a line. */
  showLine(line: number | undefined): void {
    const { from } = lineOf(this.view, line);
    this.view.dispatch({
      selection: { anchor: from },
      effects: EditorView.scrollIntoView(from, { y: "start", yMargin: 60 }),
    });
  }

  /** Looks for a change that was made elsewhere. */
  refresh(): Promise<void> {
    return this.#inTurn(async () => {
      const { value } = await readFile(this.file);
      if (value) this.#onFileRead(value);
      if (value && this.checkError) void this.check();
    });
  }

  /** Saves the text, unless the file has changed. */
  save(): Promise<void> {
    return this.#inTurn(async () => {
      const { value, error, status } = await writeFile(this.file, this.parsed.text, this.base.version);
      this.error = error;
      if (value) this.#setBase(value);
      if (status === 409) void this.refresh();
      this.#changed();
    });
  }

  /** During a conflict: the text with the changes of both sides, if they do not touch the same lines. */
  merged(): string | undefined {
    return this.conflict && merge(this.base.text, this.parsed.text, this.conflict.text);
  }

  /** Ends a conflict with this text, which is not saved yet. */
  resolveConflict(text: string): void {
    if (!this.conflict) return;
    this.#setText(new WorkflowText(text), ownStep);
    this.#setBase(this.conflict);
  }

  /** Asks the validator. */
  async check(): Promise<void> {
    const { file, parsed } = this;
    const body = JSON.stringify({ file, text: parsed.text });
    const { value, error } = await request<PlacedFinding[]>("/api/studio/workflow/check", { method: "POST", body });
    if (parsed !== this.parsed) return;
    [this.findings, this.checkError] = [value, error];
    markFindings(this.view, value ?? []);
    this.#changed();
  }

  dismissError(): void {
    this.error = undefined;
    this.#changed();
  }

  #inTurn(work: () => Promise<void>): Promise<void> {
    const done = this.#queue.then(work);
    this.#queue = done.catch(() => {});
    return done;
  }

  #onFileRead(file: FileVersion): void {
    if (file.version === this.base.version && !this.conflict) return;
    if (file.version === this.conflict?.version && this.isDirty) return;
    // A file that is gone leaves its text as unsaved work.
    const keepsText = !file.version || file.text === this.base.text || file.text === this.parsed.text;
    if (this.isDirty && !keepsText) this.conflict = file;
    else {
      // Not a step to undo, since the next save would then take that change out.
      if (!keepsText) this.#setText(new WorkflowText(file.text), Transaction.addToHistory.of(false));
      this.#setBase(file);
    }
    this.#changed();
  }

  #setBase(file: FileVersion): void {
    [this.base, this.conflict, this.error] = [file, undefined, undefined];
    this.#store();
    this.#changed();
  }

  #setText(next: WorkflowText, how: Annotation<unknown>): void {
    const changes = splicesBetween(this.parsed.text, next.text);
    this.parsed = next;
    if (changes.length > 0) this.view.dispatch({ changes, annotations: how });
  }

  #attempt(edit: () => void): void {
    try {
      edit();
    } catch (error) {
      this.error = messageOf(error);
      this.#changed();
    }
  }

  #onUpdate(update: ViewUpdate): void {
    const { doc, selection } = update.state;
    if (update.transactions.some((each) => each.isUserEvent("select")))
      this.onCursor?.(doc.lineAt(selection.main.head).number);
    if (!update.docChanged) return;
    const text = doc.toString();
    if (text !== this.parsed.text) this.parsed = new WorkflowText(text);
    this.root = this.parsed.root ?? this.root;
    this.error = undefined;
    clearTimeout(this.#checkTimer);
    this.#checkTimer = window.setTimeout(() => this.check(), CHECK_DELAY_MS);
    this.#store();
    this.#changed();
  }

  #store(): void {
    if (!this.isDirty) forgetUnsaved(this.base.id);
    else if (!keepUnsaved({ text: this.parsed.text, base: this.base }))
      this.error = "The browser has no room for the unsaved text, so a reload would lose it. Save it now.";
  }

  #changed(): void {
    this.revision += 1;
    for (const listener of this.#listeners) listener();
  }
}
