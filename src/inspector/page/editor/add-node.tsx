import { Plus } from "lucide-react";
import { useId } from "react";
import type { FormFields } from "../../../workflow/edit/form.js";
import { hueStyle } from "../parts/actor.js";
import { nodeVariants } from "./details.js";
import { firstValue } from "./fields.js";
import { lookOf } from "./node-types.js";

/** A menu of the types of node. */
export function AddNode({ form, onAdd }: { form: FormFields; onAdd(type: string, config: object): void }) {
  const id = useId();
  const placeBelow = ({ currentTarget }: { currentTarget: HTMLElement }): void => {
    const { left, bottom } = currentTarget.getBoundingClientRect();
    Object.assign(document.getElementById(id)?.style ?? {}, { left: `${left}px`, top: `${bottom + 4}px` });
  };
  return (
    <>
      <button type="button" className="button" popoverTarget={id} onClick={placeBelow}>
        <Plus size={14} /> Add node
      </button>
      <div id={id} popover="auto" className="node-menu">
        {Object.entries(nodeVariants(form)).map(([type, { description, fields }]) => {
          const [Icon, hue] = lookOf(type);
          return (
            <button
              key={type}
              type="button"
              aria-label={`Add ${type}`}
              popoverTarget={id}
              popoverTargetAction="hide"
              onClick={() => onAdd(type, firstValue(fields.config) as object)}
            >
              <span className="tile tinted" style={hueStyle(hue)}>
                <Icon size={15} />
              </span>
              <b>{type}</b>
              <span className="muted">{description}</span>
            </button>
          );
        })}
      </div>
    </>
  );
}
