import { CircleAlert, CircleCheck, TriangleAlert } from "lucide-react";
import type { PlacedFinding } from "../../../workflow/edit/place.js";
import { pluralize } from "../parts/format.js";
import { severityOf } from "./outline.js";
import type { Session } from "./session.js";

/** All that the validator has found. */
export function Problems({ session, onShow }: { session: Session; onShow(finding: PlacedFinding): void }) {
  const { findings, checkError } = session;
  if (!findings?.length)
    return (
      <section className="problems" aria-label="Problems">
        <p className={checkError ? "error" : "muted"}>
          {findings && <CircleCheck size={14} />}
          {checkError ? `It could not be checked. ${checkError}` : findings ? "No mistakes found" : "Checking…"}
        </p>
      </section>
    );
  const [errors = [], warnings = []] = ["error", "warning"].map((kind) =>
    findings.filter(({ severity }) => severity === kind),
  );
  const counts = [
    errors.length && pluralize(errors.length, "error"),
    warnings.length && pluralize(warnings.length, "warning"),
  ];
  return (
    <section className="problems" aria-label="Problems">
      <details open>
        <summary className={severityOf(findings)}>{counts.filter(Boolean).join(", ")}</summary>
        <ul>
          {[...errors, ...warnings].map((finding) => {
            const { severity, file, line, message } = finding;
            const Icon = severity === "error" ? CircleAlert : TriangleAlert;
            return (
              <li key={`${file} ${line} ${message}`}>
                <button type="button" onClick={() => onShow(finding)}>
                  <Icon size={13} className={severity} aria-label={severity} />
                  <span>
                    {message} <span className="muted">{file ? `${file}:${line}` : line && `line ${line}`}</span>
                  </span>
                </button>
              </li>
            );
          })}
        </ul>
      </details>
    </section>
  );
}
