// Forms for any value of the format, made from its schema.
import { Link2, Plus, X } from "lucide-react";
import { type ReactNode, useState } from "react";
import type { FormField, FormFields, FormVariant } from "../../../workflow/edit/form.js";
import type { Place } from "../../../workflow/edit/place.js";
import type { Edit } from "../../../workflow/edit/slot-change.js";
import { toValue } from "../../../workflow/edit/value.js";
import { IconButton } from "../parts/controls.js";
import { Findings, nameOf, useFindings, useForm } from "./form-context.js";
import { choiceFor, isCheckbox, removalOf, Select, ValueInput } from "./inputs.js";

type Variants = Readonly<Record<string, FormVariant>>;

/** Shown even without a value. The other optional fields are offered as buttons. */
const isCommon =
  /^(role|condition|condition\.(any|none)|max_iterations|max_duration|initial_instruction|start|trigger)$/;
const MAX_ELEMENTS = 100;
const anyValue: FormField = { kind: "any" };

/** The fields under a variant's `config`. */
function configFields(variant: FormVariant | undefined): FormFields {
  const config = variant?.fields.config;
  return config?.kind === "map" ? config.fields : {};
}

/** The value of a new node or element. */
export function firstValue(field: FormField | undefined): unknown {
  if (field?.kind === "variants") return { type: Object.keys(field.variants)[0], config: {} };
  if (field?.kind === "choice") return field.choices[0];
  return field?.kind === "map" ? {} : "";
}

interface FieldsProps {
  fields: FormFields;
  place: Place;
  /** The field of any further key. */
  others?: FormField;
  /** Keys that are shown elsewhere. */
  hidden?: readonly string[];
}

/** The entries of a map. Those of its `config` come first, as if they were its own. */
export function Fields({ fields, place, others, hidden = [] }: FieldsProps) {
  const { findings } = useForm();
  const [opened, setOpened] = useState<readonly string[]>([]);
  const [justAdded, setJustAdded] = useState<string>();
  const isFlat = fields.config?.kind === "map" && !fields.config.others;
  const groups: [FormFields, Place][] = [[fields, place]];
  if (isFlat) groups.unshift([configFields({ fields }), place.field("config")]);

  const rows = groups.flatMap(([known, map]) => {
    const named = Object.entries(known).map(([name, field]) => ({ name, field, at: map.field(name) }));
    const taken = new Set([
      ...named.map(({ at }) => at.path.at(-1)),
      ...(map === place ? hidden : []).map((key) => map.field(key).path.at(-1)),
    ]);
    const further = [...new Set([...map.keys, ...(others && map === place ? opened : [])])]
      .filter((key) => !taken.has(key))
      .map((name) => ({ name, field: others ?? anyValue, at: map.entry(name) }));
    const own = named.filter(({ name }) => map !== place || !(hidden.includes(name) || (isFlat && name === "config")));
    return [...own, ...further].map((row) => ({ ...row, id: map === place ? row.name : `config.${row.name}` }));
  });
  const isShown = ({ id, field, at }: (typeof rows)[number]): boolean =>
    Boolean(field.isRequired) ||
    !at.isEmpty ||
    opened.includes(id) ||
    isCommon.test(nameOf(at)) ||
    id === "config.description" ||
    findings.some(({ pointer }) => at.contains(pointer));
  const open = (id: string): void => setOpened([...new Set([...opened, id])]);
  const add = (id: string): void => {
    open(id);
    setJustAdded(id);
  };
  const offered = rows.filter((row) => !isShown(row) && row.field.description !== "Has no effect.");

  return (
    <div className="form-fields">
      {isFlat && <PlaceFindings place={place.field("config")} />}
      {rows.filter(isShown).map(({ id, name, field, at }) => (
        <Row
          key={id}
          {...{ name, field }}
          place={at}
          takesFocus={id === justAdded}
          // It stays while a person empties it to type something else.
          onFocus={() => open(id)}
          onRemove={() => setOpened(opened.filter((other) => other !== id))}
        />
      ))}
      {(offered.length > 0 || others) && (
        <div className="offers">
          {offered.map(({ id, name, field, at }) => (
            <button
              key={id}
              type="button"
              aria-label={`Add ${nameOf(at)}`}
              title={field.description}
              onClick={() => add(id)}
            >
              <Plus size={11} /> {name}
            </button>
          ))}
          {others && <NewKey place={place} onAdd={add} />}
        </div>
      )}
    </div>
  );
}

function NewKey({ place, onAdd }: { place: Place; onAdd(key: string): void }) {
  const add = (input: HTMLInputElement): void => {
    if (input.value.trim()) onAdd(input.value.trim());
    input.value = "";
  };
  return (
    <input
      data-own-undo
      aria-label={`New key of ${nameOf(place)}`}
      placeholder="+ new key"
      onKeyDown={({ key, currentTarget }) => key === "Enter" && add(currentTarget)}
      onBlur={({ currentTarget }) => add(currentTarget)}
    />
  );
}

/** The findings of a map or a list itself. */
export function PlaceFindings({ place }: { place: Place }) {
  return <Findings findings={useFindings(place)} />;
}

/** Says that a value is written at an anchor, so that an edit here overrides it. */
function SharedMark({ place }: { place: Place }) {
  const isAlias = place.item && place.parent && !place.parent.contains(place.pointer);
  const title = `From the anchor on line ${place.item?.line}. A change here is for this place alone.`;
  return isAlias ? <Link2 size={12} aria-label={title} role="img" /> : null;
}

interface RowProps {
  name: string;
  field: FormField;
  place: Place;
  takesFocus: boolean;
  onFocus(): void;
  onRemove(): void;
}

const focusControl = (row: HTMLElement | null): void =>
  row?.querySelector<HTMLElement>("input, textarea, select, .offers button")?.focus();

function Row({ name, field, place, takesFocus, onFocus, onRemove }: RowProps) {
  const { session } = useForm();
  const remove = (): void => {
    session.edit([removalOf(place)]);
    onRemove();
  };
  return (
    <fieldset
      className={`form-row ${isCheckbox(field, place) ? "check" : ""}`}
      onFocus={onFocus}
      ref={takesFocus ? focusControl : undefined}
    >
      <div className="name">
        {name} <SharedMark place={place} />
        {!field.isRequired && (place.item || !isCommon.test(nameOf(place))) && (
          <IconButton icon={X} label={`Remove ${nameOf(place)}`} onClick={remove} />
        )}
      </div>
      <Field field={field} place={place} />
      {field.description && !(field.kind === "either" && place.isMap) && <p className="hint">{field.description}</p>}
    </fieldset>
  );
}

function Field({ field, place }: { field: FormField; place: Place }): ReactNode {
  const { session } = useForm();
  const isCollection = place.isMap || Array.isArray(place.item?.value);
  if (field.kind === "list") return <List element={field.element} place={place} />;
  if (field.kind === "either") return <Either long={field.long} place={place} />;
  if (field.kind === "graph") return <p className="hint">Open the subgraph to edit it.</p>;
  if (field.kind === "variants" && (place.isMap || place.isEmpty))
    return <VariantFields variants={field.variants} place={place} />;
  if (field.kind === "map" && (place.isMap || place.isEmpty))
    return (
      <div className="group">
        <PlaceFindings place={place} />
        <Fields fields={field.fields} others={field.others} place={place} />
      </div>
    );
  if (!isCollection) return <ValueInput field={field} place={place} />;
  return (
    <>
      <button type="button" className="link" onClick={() => session.showLine(place.item?.line)}>
        A {place.isMap ? "map" : "list"}. Edit it on line {place.item?.line} of the YAML.
      </button>
      <PlaceFindings place={place} />
    </>
  );
}

function List({ element, place }: { element: FormField; place: Place }) {
  const { session } = useForm();
  const { elements } = place;
  return (
    <div className="list">
      {elements.slice(0, MAX_ELEMENTS).map((each) => (
        <div key={each.path.at(-1)} className="element">
          <div>
            <Field field={element} place={each} />
          </div>
          <IconButton icon={X} label={`Remove ${nameOf(each)}`} onClick={() => session.edit([removalOf(each)])} />
        </div>
      ))}
      {elements.length > MAX_ELEMENTS && <p className="hint">The others are in the YAML.</p>}
      {elements[0]?.item !== place.item || !place.item ? <PlaceFindings place={place} /> : null}
      <div className="offers">
        <button
          type="button"
          aria-label={`Add to ${nameOf(place)}`}
          onClick={() => session.edit([{ path: place.next.path, value: toValue(firstValue(element)) }])}
        >
          <Plus size={11} /> add
        </button>
      </div>
    </div>
  );
}

/** A name, or a map that says more. */
function Either({ long, place }: { long: FormField; place: Place }) {
  const { session } = useForm();
  if (place.isMap) return <Field field={long} place={place} />;
  const name = place.text || undefined;
  const forms: [string, unknown][] =
    long.kind === "variants"
      ? Object.entries(long.variants).map(([type, variant]) => [
          type,
          { type, config: configFields(variant).name ? { name } : {} },
        ])
      : [["details", { name: place.text }]];
  return (
    <>
      <ValueInput field={{ kind: "text" }} place={place} />
      <div className="offers">
        {forms.map(([label, json]) => (
          <button
            key={label}
            type="button"
            aria-label={`${nameOf(place)} by ${label}`}
            onClick={() => session.edit([{ path: place.path, value: toValue(json) }])}
          >
            by {label}
          </button>
        ))}
      </div>
    </>
  );
}

/** Sets a type, and removes the settings that the new type lacks. */
function typeChange(variants: Variants, place: Place, type: string): Edit[] {
  const next = variants[type];
  const config = place.field("config");
  const nested = next?.fields.config?.kind === "variants" ? firstValue(next.fields.config) : undefined;
  const edits: Edit[] = [{ path: place.field("type").path, value: type }];
  if (nested || !config.isMap) return [...edits, { path: config.path, value: toValue(nested ?? {}) }];
  // A literal's role is not an agent's.
  const old = configFields(variants[choiceFor(place.field("type").text, Object.keys(variants)) ?? ""]);
  const fields = Object.entries(configFields(next)).filter(([name, { kind }]) => (old[name]?.kind ?? kind) === kind);
  const kept = new Set(fields.map(([name]) => config.field(name).path.at(-1)));
  return [...edits, ...config.keys.filter((key) => !kept.has(key)).map((key) => ({ path: config.entry(key).path }))];
}

/** A `type`, and the fields of that type. */
export function VariantFields({
  variants,
  place,
  hidden = [],
}: {
  variants: Variants;
  place: Place;
  hidden?: readonly string[];
}) {
  const { session } = useForm();
  const [at, choices] = [place.field("type"), Object.keys(variants)];
  const type = choiceFor(at.text, choices);
  const variant = type === undefined ? undefined : variants[type];
  return (
    <div className="group">
      <Select
        label={nameOf(at)}
        value={type ?? at.text}
        choices={choices}
        onChange={(choice) => session.edit(typeChange(variants, place, choice))}
      />
      {variant?.description && <p className="hint">{variant.description}</p>}
      <PlaceFindings place={at} />
      <PlaceFindings place={place} />
      {variant && <Fields key={type} fields={variant.fields} place={place} hidden={["type", ...hidden]} />}
    </div>
  );
}
