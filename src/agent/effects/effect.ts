import { AsyncLocalStorage } from "node:async_hooks";
import { z } from "zod";
import { traced } from "../../run/reporting/tracing.js";
import { withPosition } from "../../run/run.js";
import type { Step } from "../../run/step.js";
import { formatExecution } from "../../tools/built-in.js";
import { type Execution, executionSchema, type Program, programSchema } from "../../tools/sandbox/program.js";
import { type Files, Workspace } from "../../tools/workspace.js";
import { shortHash } from "../../util/ids.js";
import { copyJson } from "../../util/json.js";
import { check, checkOptions } from "../../util/validate.js";
import type { AgentRun, AgentStep } from "../services.js";

/** A call made inside `ctx.step` or a tool belongs to that step. Counted outside it, it would shift the others on a resume. */
export const currentStep = new AsyncLocalStorage<AgentStep>();

/** How long an effect gets to finish after a cancel, in milliseconds. One that finishes is not repeated. */
const effectGrace = 5000;
const textSchema = z.string();
const nameSchema = textSchema.min(1);
const resultSchema = z.unknown();
const nothingSchema = z.void();
const flagSchema = z.boolean();
const listSchema = z.array(textSchema);

/** The same for a step after any restart, and another in a later run that is given the same id. */
export function keyOf({ run, path }: Pick<Step, "run" | "path">): string {
  return shortHash(`${run.identity.id} ${run.identity.started} ${path}`, 32);
}

/** Runs the user's code as the body of a step. */
export function within<T>(step: AgentStep, effect: () => T | Promise<T>, cancellation = step.cancellation): Promise<T> {
  const work = withPosition({ run: step.run, step }, async () => currentStep.run(step, effect));
  return cancellation.unlessAborted(work, effectGrace);
}

/** Shows a piece of work as a tool call, to those who listen or trace. */
export function shownAsTool<T>(
  step: Step,
  [tool, args, id]: [name: string, args: string, id?: string],
  work: () => Promise<T>,
  endOf: (value: T) => { result: string; failed: boolean },
): Promise<T> {
  const { secrets, reporter, tracer } = step.run;
  if (!reporter.listening && !tracer) return work();
  const attributes = {
    "gen_ai.tool.name": tool,
    "gen_ai.tool.call.id": id,
    "gen_ai.tool.type": "function",
    "troupe.step": step.path,
  };
  return traced(
    step,
    () => ({ operation: "execute_tool", subject: tool, attributes }),
    async (span) => {
      const call = { step: step.path, tool };
      step.emit({ type: "toolStart", ...call, arguments: secrets.scrub(args) });
      let end: { result: string; failed: boolean; paused?: true } = { result: "", failed: true };
      try {
        const value = await work();
        const { result, failed } = endOf(value);
        end = { result: secrets.scrub(result), failed };
        if (end.failed) span?.fail("TOOL_FAILED");
        return value;
      } catch (error) {
        if (step.run.isPause(error)) end = { result: "", failed: false, paused: true };
        throw error;
      } finally {
        span?.setContent(() => ({ "gen_ai.tool.call.arguments": args, "gen_ai.tool.call.result": end.result }));
        step.emit({ type: "toolEnd", ...call, ...end });
      }
    },
  );
}

export async function execute(run: AgentRun, program: Program, signal: AbortSignal): Promise<Execution> {
  const checked = checkOptions(programSchema, program, "The program to run") as Program;
  return (await run.services.sandbox.open()).exec(checked, signal);
}

/** `ctx.step`. */
export async function recordedEffect(
  parent: AgentStep,
  name: string,
  effect: (step: { key: string; signal: AbortSignal }) => unknown,
): Promise<unknown> {
  const call = `ctx.step("${check(nameSchema, name, "The name of ctx.step()")}")`;
  const remedy = `Put what tells them apart into the name, as in ctx.step(\`${name} \${id}\`, ...).`;
  const spec = { kind: "step", name: `step ${name}`, schema: resultSchema, call, remedy } as const;
  const result = await parent.orderedChild(spec, async (step) => {
    const value = await within(step, () => effect({ key: keyOf(step), signal: step.cancellation.signal }));
    return { value: value === undefined ? undefined : copyJson(value, `The result of ${call}`) };
  });
  // A copy again, so that changing it cannot change the record.
  return structuredClone(result);
}

/** `ctx.exec`. */
export function recordedExec(parent: AgentStep, program: Program): Promise<Execution> {
  const { run } = parent;
  const args = JSON.stringify(program) ?? "";
  const name = parent.numbered(`exec ${parent.hashOf(args)}`);
  const spec = { kind: "exec", name, schema: executionSchema, input: args, notes: () => ({ prompt: args }) } as const;
  return parent.child(spec, async (step) => ({
    value: await shownAsTool(
      step,
      ["exec", args],
      () => execute(run, program, step.cancellation.signal),
      (execution) => ({ result: formatExecution(execution), failed: execution.exitCode !== 0 }),
    ),
  }));
}

/** `ctx.files`. Each use is a step, so that a resume sees the files as they were, and undoes no later change. */
export function recordedFiles(currentParent: () => AgentStep, folders: readonly string[] = []): Files {
  function record<T>(
    verb: string,
    args: unknown[],
    schema: z.ZodType<T>,
    use: (files: Files) => Promise<T>,
  ): Promise<T> {
    const parent = currentParent();
    const parts = args.map((arg) => (arg instanceof Uint8Array ? Buffer.from(arg).toString("base64") : arg));
    const name = parent.numbered(`${verb} ${parent.hashOf(JSON.stringify([...folders, ...parts]))}`);
    const path = [...folders, args[0] ?? "."].join("/");
    const input = typeof args[1] === "string" ? `${path}\n${args[1]}` : path;
    return parent.child({ kind: "file", name, schema, input, notes: () => ({ prompt: path }) }, async ({ run }) => {
      const workspace = new Workspace(run.services.workspace.open());
      return { value: await use(folders.reduce((files, folder) => files.within(folder), workspace)) };
    });
  }
  return {
    read: (path) => record("read", [path], textSchema, (files) => files.read(path)),
    exists: (path) => record("exists", [path], flagSchema, (files) => files.exists(path)),
    write: (path, content) => record("write", [path, content], textSchema, (files) => files.write(path, content)),
    create: (path, content) => record("create", [path, content], textSchema, (files) => files.create(path, content)),
    rewrite: (path, text) => record("rewrite", [path, text], nothingSchema, (files) => files.rewrite(path, text)),
    createFolder: (path) => record("folder", [path], textSchema, (files) => files.createFolder(path)),
    within: (folder) => recordedFiles(currentParent, [...folders, folder]),
    delete: (path) => record("delete", [path], nothingSchema, (files) => files.delete(path)),
    list: (folder) => record("list", [folder], listSchema, (files) => files.list(folder)).then((paths) => [...paths]),
  };
}
