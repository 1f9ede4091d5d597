// The controls for single values.
import { useId } from "react";
import { normalizeName } from "../../../util/validate.js";
import type { FormField } from "../../../workflow/edit/form.js";
import type { Place } from "../../../workflow/edit/place.js";
import type { Edit } from "../../../workflow/edit/slot-change.js";
import { toValue } from "../../../workflow/edit/value.js";
import { parseScalar } from "../../../workflow/file/source.js";
import { Findings, nameOf, useFindings, useForm } from "./form-context.js";
import { booleanOf } from "./outline.js";

const isProse = /^(role|content|description|message|initial_instruction|reflection_prompt|template)$/i;
const namesNode = /^(from|to|(start|end) \d+)$/i;

/** Removes a value, with the maps that would hold nothing else. ChatDev needs a `config` even if it is empty. */
export function removalOf(place: Place): Edit {
  const { parent } = place;
  const key = parent?.path.at(-1);
  const isLast = parent && (parent.isMap ? parent.keys : parent.elements).length <= Number(Boolean(place.item));
  return isLast && typeof key === "string" && !/^(config|graph)$/i.test(key) ? removalOf(parent) : { path: place.path };
}

interface SelectProps {
  label: string;
  value: string;
  choices: readonly string[];
  /** The text of the empty choice. Without it, that is offered only while there is no value. */
  none?: string;
  onChange(choice: string): void;
}

/** The choice that a text means. */
export const choiceFor = (text: string, choices: readonly string[]): string | undefined =>
  choices.includes(text) ? text : choices.find((choice) => normalizeName(choice) === normalizeName(text));

/** It also shows a value that is none of its choices, such as a variable. */
export function Select({ label, value, choices, none, onChange }: SelectProps) {
  const all = new Set([...(none === undefined ? [] : [""]), ...choices, value]);
  return (
    <select aria-label={label} value={value} onChange={({ target }) => onChange(target.value)}>
      {[...all].map((choice) => (
        <option key={choice} value={choice}>
          {choice || (none ?? "Choose…")}
        </option>
      ))}
    </select>
  );
}

/** Whether a field is shown as a checkbox. */
export const isCheckbox = (field: FormField, place: Place): boolean =>
  field.kind === "boolean" && (place.isEmpty || booleanOf(place.text) !== undefined);

/** The control for one value, with its findings. */
export function ValueInput({ field, place }: { field: FormField; place: Place }) {
  const { session, nodeIds } = useForm();
  const findings = useFindings(place);
  const id = useId();
  const { path, text } = place;
  const label = nameOf(place);
  const isKept = field.isRequired || typeof path.at(-1) === "number";
  const common = {
    "aria-label": label,
    "aria-invalid": findings.some(({ severity }) => severity === "error"),
    "aria-describedby": findings.length > 0 ? id : undefined,
  };

  function control() {
    if (isCheckbox(field, place)) {
      // An explicit null is false.
      const checked =
        booleanOf(text) ?? (field.default === true && !(place.item?.value === null && label === "reset_on_emit"));
      return (
        <input
          type="checkbox"
          {...common}
          checked={checked}
          onChange={() => session.edit([{ path, value: toValue(!checked) }])}
        />
      );
    }
    if (field.kind === "choice" || namesNode.test(label)) {
      const choices = field.kind === "choice" ? field.choices : nodeIds;
      const value = field.kind === "choice" ? (choiceFor(text, choices) ?? text) : text;
      const none = isKept ? undefined : `${field.default ?? "none"} (default)`;
      return (
        <Select
          {...{ label, value, choices, none }}
          onChange={(choice) => session.edit([choice ? { path, value: choice } : removalOf(place)])}
        />
      );
    }
    const type = (typed: string): void => {
      const value = field.kind === "text" ? typed : (parseScalar(typed) ?? typed);
      session.type(typed === "" && !isKept ? removalOf(place) : { path, value }, place);
    };
    const placeholder = field.default === undefined ? undefined : String(field.default);
    const isLong = isProse.test(String(path.at(-1))) || text.includes("\n");
    const Tag = isLong ? "textarea" : "input";
    return (
      <Tag
        {...common}
        value={text}
        placeholder={placeholder}
        spellCheck={isLong}
        autoComplete="off"
        onChange={({ target }) => type(target.value)}
      />
    );
  }

  return (
    <>
      {control()}
      <Findings id={id} findings={findings} />
    </>
  );
}
