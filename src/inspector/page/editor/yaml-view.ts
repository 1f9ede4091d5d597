import { defaultKeymap, history, historyKeymap, indentWithTab } from "@codemirror/commands";
import { yaml } from "@codemirror/lang-yaml";
import { HighlightStyle, syntaxHighlighting } from "@codemirror/language";
import { lintGutter, setDiagnostics } from "@codemirror/lint";
import {
  Decoration,
  drawSelection,
  EditorView,
  highlightActiveLine,
  keymap,
  lineNumbers,
  type ViewUpdate,
} from "@codemirror/view";
import { tags } from "@lezer/highlight";
import type { PlacedFinding } from "../../../workflow/edit/place.js";

/** The classes of the code blocks in messages, so that both have the same colours. */
const colors = HighlightStyle.define([
  { tag: tags.comment, class: "hljs-comment" },
  { tag: tags.propertyName, class: "hljs-attr" },
  { tag: tags.string, class: "hljs-string" },
  { tag: [tags.labelName, tags.typeName], class: "hljs-keyword" },
]);

const theme = EditorView.theme({
  "&": { height: "100%", fontSize: "12px" },
  "&.cm-focused": { outline: "none" },
  ".cm-scroller": { fontFamily: "var(--mono)", lineHeight: "1.6" },
  ".cm-gutters": { border: "0", background: "var(--ground)", color: "var(--muted)" },
  ".cm-activeLine": { background: "var(--accent-soft)" },
  ".cm-cursor": { borderColor: "var(--text)" },
  ".cm-selectionBackground, &.cm-focused > .cm-scroller > .cm-selectionLayer .cm-selectionBackground": {
    background: "color-mix(in srgb, var(--accent) 28%, transparent)",
  },
  ".cm-tooltip": { maxWidth: "360px", border: "1px solid var(--line-strong)", background: "var(--raised)" },
  ".cm-lint-marker": { width: "0.8em", height: "0.8em" },
});

/** Indents the rest of a wrapped line, so that the structure can still be read. */
const hangingIndent = EditorView.decorations.of(({ state: { doc }, viewport }) => {
  const lines = [];
  for (let number = doc.lineAt(viewport.from).number; number <= doc.lineAt(viewport.to).number; number++) {
    const { from, text } = doc.line(number);
    const width = Math.min(text.length - text.trimStart().length, 20) + 2;
    const style = `border-left: ${width}ch solid transparent; text-indent: -${width}ch`;
    lines.push(Decoration.line({ attributes: { style } }).range(from));
  }
  return Decoration.set(lines);
});

/** The text editor. Its document is the workflow, and its history is that of every kind of edit. */
export function createYamlView(text: string, onUpdate: (update: ViewUpdate) => void): EditorView {
  const view = new EditorView({
    doc: text,
    extensions: [
      [lineNumbers(), lintGutter(), highlightActiveLine(), drawSelection(), EditorView.lineWrapping, hangingIndent],
      [history(), keymap.of([...defaultKeymap, ...historyKeymap, indentWithTab])],
      [yaml(), syntaxHighlighting(colors), theme],
      EditorView.contentAttributes.of({ "aria-label": "YAML" }),
      EditorView.updateListener.of(onUpdate),
    ],
  });
  // What is typed here, such as "[", is not one of the page's shortcuts.
  view.dom.addEventListener("keydown", (event) => event.ctrlKey || event.metaKey || event.stopPropagation());
  return view;
}

/** A line of the document, or its last. */
export const lineOf = ({ state: { doc } }: EditorView, line = 1) => doc.line(Math.min(line, doc.lines));

/** Underlines the lines of the file's own findings. */
export function markFindings(view: EditorView, findings: readonly PlacedFinding[]): void {
  const diagnostics = findings
    .filter(({ file }) => file === undefined)
    .map(({ severity, message, line }) => {
      const { from, to, text } = lineOf(view, line);
      return { from: from + text.length - text.trimStart().length, to, severity, message };
    });
  view.dispatch(setDiagnostics(view.state, diagnostics));
}
