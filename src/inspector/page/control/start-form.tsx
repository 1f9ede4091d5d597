import { Play } from "lucide-react";
import { type SubmitEvent, useState } from "react";
import type { ResumeView, Target, VariableView } from "../../control-view.js";
import { Field, Fields } from "../questions/field.js";
import { argumentsShape, type Draft, toAnswer, toDraft } from "../questions/shape.js";
import { UnsavedNote } from "./editor-links.js";
import { Attachments, LoadError, Problem, Row, submitOnEnter, useLimits } from "./parts.js";
import { useStart, useTargets } from "./requests.js";

interface Props {
  /** One of the loaded files. */
  file: string;
  /** Called with the key of the run, once it has begun. */
  onStarted(run: string): void;
  /** With this, the form resumes that run, and asks for no input. */
  resume?: ResumeView & { run: string };
}

/** The form that starts a run of a file. It follows the file's changes, and keeps what was typed. */
export function StartForm(props: Props) {
  const reply = useTargets(props.file);
  const view = reply?.value?.[0];
  const [last, setLast] = useState<{ file: string; target: Target }>();
  if (view?.target && view.target !== last?.target) setLast({ file: props.file, target: view.target });
  const target = last?.file === props.file ? last.target : undefined;
  return (
    <div className="start">
      <Problem text={reply?.error} />
      <LoadError view={view} />
      {target?.variables && <UnsavedNote file={props.file} />}
      {target?.kind === "chat" ? (
        <p className="muted">{props.file} exports a role or threads, so it takes chats and no runs.</p>
      ) : target ? (
        <Form
          key={props.file}
          {...props}
          target={target}
          isBroken={Boolean(view?.error)}
          isStale={Boolean(view?.isLoading)}
        />
      ) : (
        !reply?.error && !view?.error && <p className="muted">Loading {props.file}…</p>
      )}
    </div>
  );
}

/** The fields of a graph's input. The module's `idea` is their first value. */
function useGraphInput({ schema, idea }: Target) {
  const shape = argumentsShape(schema);
  const [entered, setEntered] = useState<{ schema: string; draft: Draft }>();
  const [only] = (schema?.required ?? []) as string[];
  const initial = typeof idea === "string" && only ? { [only]: idea } : (idea ?? {});
  const draft = entered && entered.schema === JSON.stringify(shape.schema) ? entered.draft : toDraft(shape, initial);
  const onChange = (next: Draft): void => setEntered({ schema: JSON.stringify(shape.schema), draft: next });
  const Input = shape.kind === "object" ? Fields : Field;
  return {
    fields: <Input name="Input" shape={shape} draft={draft} onChange={onChange} />,
    // JSON goes as it was typed, so that a long number keeps its digits.
    text: () => (shape.kind === "object" ? JSON.stringify(toAnswer(shape, draft)) : String(draft)),
  };
}

interface FormProps extends Props {
  target: Target;
  isBroken: boolean;
  /** Set while `target` is from before a change. */
  isStale: boolean;
}

function Form({ file, onStarted, resume, target, isBroken, isStale }: FormProps) {
  const { kind, idea, instruction, variables = [] } = target;
  const [typed, setTyped] = useState<string>();
  const text = typed ?? (typeof idea === "string" ? idea : "");
  const graph = useGraphInput(target);
  const [vars, setVars] = useState(() => new Map(Object.entries(resume?.vars ?? {})));
  const [files, setFiles] = useState<File[]>([]);
  const [ownWorkspace, setOwnWorkspace] = useState(false);
  const limits = useLimits({ ...(resume ?? target).caps, rounds: resume?.rounds, maxSteps: resume?.maxSteps });
  const { start, cancel, isBusy, error } = useStart();

  const submit = async (event: SubmitEvent): Promise<void> => {
    event.preventDefault();
    if (isBroken) return;
    const given = [...vars].filter(([name, value]) => value !== "" && variables.some((each) => each.name === name));
    const input = resume ? { run: resume.run } : { text: kind === "graph" ? graph.text() : text, ownWorkspace };
    const run = await start({ file, ...input, vars: Object.fromEntries(given), ...limits.fields }, files);
    if (run !== undefined) onStarted(run);
  };
  return (
    <form aria-label={resume ? "Resume" : "Start a run"} onSubmit={submit} onKeyDown={submitOnEnter}>
      {!resume && kind === "graph" && graph.fields}
      {!resume && kind !== "graph" && (
        <>
          <Row name={kind === "team" ? "Idea" : "Task"} hint={instruction}>
            {(id) => (
              <textarea
                id={id}
                className="idea"
                required={kind === "team" && files.length === 0}
                placeholder="What should it do?"
                value={text}
                onChange={({ target }) => setTyped(target.value)}
              />
            )}
          </Row>
          <Row name="Files">{() => <Attachments files={files} onChange={setFiles} />}</Row>
        </>
      )}
      {!resume && (
        <Row name="Workspace">
          {() => (
            <label className="check">
              <input
                type="checkbox"
                checked={ownWorkspace}
                onChange={({ target }) => setOwnWorkspace(target.checked)}
              />
              An empty folder of its own
            </label>
          )}
        </Row>
      )}
      {variables.length > 0 && (
        <section aria-label="Variables">
          {variables.map((variable) => (
            <Variable
              key={variable.name}
              {...variable}
              default={isStale ? undefined : variable.default}
              value={vars.get(variable.name) ?? ""}
              onChange={(value) => setVars(new Map(vars).set(variable.name, value))}
            />
          ))}
        </section>
      )}
      <section aria-label="Limits">
        <Row name="Budget in dollars" hint={resume ? "With what it has spent" : "For the whole run"}>
          {(id) => limits.input("dollars", id)}
        </Row>
        <Row name="Max calls">{(id) => limits.input("calls", id, "Optional")}</Row>
        <Row name="Max tokens">{(id) => limits.input("tokens", id, "Optional")}</Row>
        {kind !== "graph" && (
          <Row name={resume && kind === "team" ? "More rounds" : "Max rounds"}>
            {(id) => limits.input("rounds", id, "Optional")}
          </Row>
        )}
        {resume?.maxSteps && <Row name="Max steps">{(id) => limits.input("maxSteps", id)}</Row>}
      </section>
      <Problem text={error} />
      <footer>
        {isStale && <span className="muted">Loading the changes…</span>}
        {isBusy && (
          <button type="button" className="button" onClick={({ detail }) => detail < 2 && cancel()}>
            Cancel
          </button>
        )}
        <button type="submit" className="button primary" disabled={isBusy || isBroken}>
          <Play size={13} /> {isBusy ? "Starting…" : resume ? "Resume" : "Start"}
        </button>
      </footer>
    </form>
  );
}

function Variable({
  name,
  from,
  isSecret,
  value,
  onChange,
  ...rest
}: VariableView & { value: string; onChange(value: string): void }) {
  const props = {
    value,
    required: from === undefined,
    placeholder: rest.default ?? (from && (from === "file" ? "Set in the file" : "Set in the environment or by --var")),
    onChange: ({ target }: { target: { value: string } }) => onChange(target.value),
  };
  return (
    <Row name={name}>
      {(id) =>
        isSecret ? (
          <input id={id} type="password" autoComplete="off" {...props} />
        ) : (
          <textarea id={id} rows={1} {...props} />
        )
      }
    </Row>
  );
}
