import { createContext, use } from "react";
import type { Place, PlacedFinding } from "../../../workflow/edit/place.js";
import type { Session } from "./session.js";

interface FormScope {
  readonly session: Session;
  /** Those of the node, edge or graph that the form is for. */
  readonly findings: readonly PlacedFinding[];
  readonly nodeIds: readonly string[];
}

export const FormContext = createContext<FormScope | undefined>(undefined);
export const useForm = (): FormScope => use(FormContext) as FormScope;

/** The findings at exactly this place. */
export const useFindings = ({ pointer }: Place): PlacedFinding[] =>
  useForm().findings.filter((finding) => finding.pointer === pointer);

/** Shows findings without the name of their node or edge, which the form has already. */
export function Findings({ findings, id }: { findings: readonly PlacedFinding[]; id?: string }) {
  return (
    findings.length > 0 && (
      <div id={id} className="field-findings">
        {findings.map(({ severity, line, message }) => (
          <p key={`${line} ${message}`} className={severity}>
            {message.replace(/^(node|edge) ".*?": /, "")}
          </p>
        ))}
      </div>
    )
  );
}

/** The name of a place for a screen reader, such as "params.max_tokens" or "any 2". */
export function nameOf({ path }: Place): string {
  const start = path.findLastIndex(
    (key, index) => typeof key === "number" && /^(nodes|edges)$/i.test(`${path[index - 1]}`),
  );
  const keys = path.slice(start + 1).filter((key) => key !== "config" && key !== "graph");
  return keys
    .map((key) => (typeof key === "number" ? ` ${key + 1}` : `.${key}`))
    .join("")
    .slice(1);
}
