import { Plus, X } from "lucide-react";
import { type ReactNode, useId } from "react";
import { IconButton } from "../parts/controls.js";
import { parseJson } from "../parts/format.js";
import { type Draft, fieldShapes, itemShape, type Shape, toDraft } from "./shape.js";

interface Props {
  name: string;
  shape: Shape;
  draft: Draft;
  onChange(draft: Draft): void;
}

export function Field(props: Props) {
  const id = useId();
  const { name, shape } = props;
  const { description } = shape.schema;
  const caption = (
    <span className="caption">
      <label id={`${id}name`} htmlFor={id}>
        {name}
      </label>
      {shape.isOptional && <span className="muted">optional</span>}
      {typeof description === "string" && (
        <span id={`${id}hint`} className="muted hint">
          {description}
        </span>
      )}
    </span>
  );
  const isGroup = shape.kind === "object" || shape.kind === "list" || isFewChoices(shape);
  if (!isGroup)
    return (
      <div className="field">
        {caption} <Input {...props} id={id} />
      </div>
    );
  return (
    <fieldset className={`field ${shape.kind}`} aria-labelledby={`${id}name`} aria-describedby={`${id}hint`}>
      {caption}
      {shape.kind === "object" ? (
        <Fields {...props} />
      ) : shape.kind === "list" ? (
        <Items {...props} />
      ) : (
        <Choices {...props} />
      )}
    </fieldset>
  );
}

const isFewChoices = ({ kind, choices }: Shape): boolean => kind === "choice" && choices.length <= 5;
const choiceLabel = (choice: unknown): string =>
  typeof choice === "boolean" ? (choice ? "Yes" : "No") : String(choice);

function AddButton({ onClick, children }: { onClick(): void; children: ReactNode }) {
  return (
    <button type="button" className="button add" onClick={onClick}>
      <Plus size={13} /> {children}
    </button>
  );
}

export function Fields({ name, shape, draft, onChange }: Props) {
  if (!draft) return <AddButton onClick={() => onChange(toDraft(shape, {}))}>Fill in {name}</AddButton>;
  const fields = draft as Record<string, Draft>;
  return (
    <div className="members">
      {fieldShapes(shape).map(([key, field]) => (
        <Field
          key={key}
          name={key}
          shape={field}
          draft={fields[key]}
          onChange={(next) => onChange({ ...fields, [key]: next })}
        />
      ))}
      {shape.isOptional && (
        <button type="button" className="link" onClick={() => onChange(undefined)}>
          Leave out {name}
        </button>
      )}
    </div>
  );
}

function Items({ name, shape, draft, onChange }: Props) {
  const items = (draft ?? []) as Draft[];
  const item = itemShape(shape);
  const remove = (index: number): void =>
    onChange(items.length === 1 && shape.isOptional ? undefined : items.toSpliced(index, 1));
  return (
    <div className="items">
      {items.map((each, index) => (
        // biome-ignore lint/suspicious/noArrayIndexKey: an item is only its index and its draft
        <div key={index} className="item">
          <Field
            name={`${name} ${index + 1}`}
            shape={item}
            draft={each}
            onChange={(next) => onChange(items.with(index, next))}
          />
          <IconButton icon={X} label={`Remove ${name} ${index + 1}`} onClick={() => remove(index)} />
        </div>
      ))}
      {items.length < Number(shape.schema.maxItems ?? Infinity) && (
        <AddButton onClick={() => onChange([...items, toDraft(item)])}>Add to {name}</AddButton>
      )}
    </div>
  );
}

function Choices({ shape, draft, onChange }: Props) {
  const group = useId();
  const choices = shape.choices.map((choice) => [JSON.stringify(choice), choiceLabel(choice)]);
  return (
    <div className="choices">
      {[...choices, ...(shape.isOptional ? [["", "No answer"]] : [])].map(([value, word]) => (
        <label key={value}>
          <input
            type="radio"
            name={group}
            required
            checked={(draft ?? "") === value}
            onChange={() => onChange(value)}
          />
          {word}
        </label>
      ))}
    </div>
  );
}

function Input({ id, shape: { kind, schema, choices, isOptional }, draft, onChange }: Props & { id: string }) {
  const value = String(draft ?? "");
  const common = {
    id,
    value,
    required: !isOptional && (kind !== "text" || Boolean(schema.minLength)),
    "aria-describedby": `${id}hint`,
    onChange: ({ target }: { target: { value: string } }) => onChange(target.value),
  };
  if (kind === "text") return <textarea rows={1} {...common} />;
  if (kind === "number") {
    const [min, max] = [schema.minimum, schema.maximum] as (number | undefined)[];
    return <input type="number" step={schema.type === "integer" ? 1 : "any"} min={min} max={max} {...common} />;
  }
  if (kind === "choice")
    return (
      <select {...common}>
        <option value="" />
        {choices.map((choice) => (
          <option key={JSON.stringify(choice)} value={JSON.stringify(choice)}>
            {choiceLabel(choice)}
          </option>
        ))}
      </select>
    );
  const problem = value && parseJson(value) === undefined ? "This is not valid JSON." : "";
  return (
    <div>
      <textarea className="json" placeholder="JSON" ref={(area) => area?.setCustomValidity(problem)} {...common} />
      <code className="muted schema">{JSON.stringify(schema)}</code>
    </div>
  );
}
