import { shortHash } from "../run/ids.js";
import { tryJson } from "../run/json.js";
import type { Scope } from "../run/scope.js";
import { type Cell, type CellRequest, cellSchema, PythonSession } from "../tools/sandbox/python-session.js";
import type { Sandbox } from "../tools/sandbox/sandbox.js";
import type { CellOptions } from "./context.js";
import { keyOf, shownAsTool } from "./effects.js";
import { type Caller, callTool } from "./tool-call.js";

const longestToolResult = 1_000_000;
const mostToolCalls = 1000;
/** Each role's latest session, while no cell is running in it. */
const resting = new WeakMap<Sandbox, Map<string | undefined, PythonSession>>();

/** `ctx.runCell`. A session is only a cache: where none has run the cells before this one, a new one runs them again. */
export function runCell(caller: Omit<Caller, "tools">, code: string, options: CellOptions): Promise<Cell> {
  const { runtime, scope } = caller;
  const after = (options.after ?? []).filter(({ crashed }) => !crashed);
  const lineage = after.map(({ id }) => id).join();

  async function perform(step: Scope): Promise<Cell> {
    const [sandbox, { tools }] = await Promise.all([runtime.sandbox, runtime.selectTools(options.tools ?? [])]);
    const sessions = resting.get(sandbox) ?? new Map<string | undefined, PythonSession>();
    resting.set(sandbox, sessions);
    const { role } = step.place;
    const common = { tools: [...tools.values()], timeout: options.timeout, signal: runtime.signal };
    const known = sessions.get(role);
    const isKnown = known?.isAlive && known.ran.join() === lineage;
    if (isKnown) sessions.delete(role);
    const session = isKnown ? known : await rebuild(step, sandbox, after, common);

    const id = keyOf(step).slice(0, 8);
    const toolReplies: NonNullable<Cell["toolReplies"]> = [];
    const ending = await session.run({
      ...common,
      code,
      plot: `plot-${id}`,
      async callTool(name, args) {
        if (toolReplies.length >= mostToolCalls)
          return { error: `A cell may call tools ${mostToolCalls} times at most.` };
        const inner = { ...caller, scope: step, tools, maxOutput: longestToolResult };
        const { text, failed, isJson } = await callTool(inner, name, args);
        const reply = failed
          ? { error: text.replace(/^Error: /, "") }
          : { value: isJson ? (tryJson(text) ?? null) : text };
        toolReplies.push({ call: shortHash(name + args), ...reply });
        return reply;
      },
    });
    session.ran.push(id);
    sessions.get(role)?.close();
    sessions.set(role, session);
    const cell = { id, code, ...ending, ...(toolReplies.length > 0 && { toolReplies }) };
    return {
      ...cell,
      output: runtime.secrets.scrub(cell.output),
      error: cell.error && runtime.secrets.scrub(cell.error),
    };
  }

  const spec = { kind: "cell", name: scope.numbered(`cell ${shortHash(`${lineage} ${code}`)}`), schema: cellSchema };
  return scope
    .step(spec, (step) =>
      shownAsTool(
        step,
        ["python", JSON.stringify({ code })],
        () => perform(step),
        ({ output, error }) => ({ result: output + (error ?? ""), failed: error !== undefined }),
      ),
    )
    .then((cell) => JSON.parse(JSON.stringify(cell)));
}

/** Cells that raised run again too, since later ones may use what they had set by then. */
async function rebuild(
  step: Scope,
  sandbox: Sandbox,
  cells: readonly Cell[],
  common: Pick<CellRequest, "tools" | "timeout" | "signal">,
): Promise<PythonSession> {
  const session = new PythonSession(sandbox);
  for (const [index, cell] of cells.entries()) {
    const replies = [...(cell.toolReplies ?? [])];
    const again = await session.run({
      ...common,
      code: cell.code,
      async callTool(name, args) {
        const at = replies.findIndex(({ call }) => call === shortHash(name + args));
        return at < 0 ? { error: "This call was not made when the cell first ran." } : (replies.splice(at, 1)[0] ?? {});
      },
    });
    const isSame = step.run.secrets.scrub(again.output) === cell.output && Boolean(again.error) === Boolean(cell.error);
    if (!isSame || again.crashed) {
      const what = `${step.place.role}'s Python session was rebuilt, and its cell ${index + 1} did not end as it had at first`;
      step.warn("RECOVERY", `${what}, so its variables may differ. ${again.error?.split("\n").at(-1) ?? ""}`.trim());
    }
    if (again.crashed) {
      const rest = await rebuild(step, sandbox, cells.toSpliced(index, 1), common);
      rest.ran.splice(index, 0, cell.id);
      return rest;
    }
    session.ran.push(cell.id);
  }
  return session;
}
