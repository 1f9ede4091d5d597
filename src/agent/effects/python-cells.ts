import {
  type Cell,
  type CellRequest,
  cellSchema,
  PythonSession,
  type SavedCell,
} from "../../tools/sandbox/python-session.js";
import type { Sandbox } from "../../tools/sandbox/sandbox.js";
import { shortHash } from "../../util/ids.js";
import { tryJson } from "../../util/json.js";
import { clip, takeStart } from "../../util/text.js";
import type { CellOptions } from "../action.js";
import type { AgentStep } from "../services.js";
import { callTool, fromCode, type ToolCaller } from "../tool-calls/call-tool.js";
import { keyOf, shownAsTool } from "./effect.js";

const maxToolResult = 1_000_000;
const maxToolCalls = 1000;
/** Each role's latest session, while no cell is running in it. */
const idleSessions = new WeakMap<Sandbox, Map<string | undefined, PythonSession>>();

/** `ctx.runCell`. A session is only a cache: where none has run the cells before this one, a new one runs them again. */
export function runCell(caller: Omit<ToolCaller, "tools">, code: string, options: CellOptions): Promise<Cell> {
  const { step: parent } = caller;
  const { run } = parent;
  const after = ((options.after ?? []) as readonly SavedCell[]).filter(({ crashed }) => !crashed);
  const lineage = after.map(({ id }) => id).join();

  async function perform(step: AgentStep): Promise<SavedCell> {
    const [sandbox, { tools }] = await Promise.all([
      run.services.sandbox.open(),
      run.services.tools.select(options.tools ?? []),
    ]);
    const sessions = idleSessions.get(sandbox) ?? new Map<string | undefined, PythonSession>();
    idleSessions.set(sandbox, sessions);
    const { role } = step.place;
    const common = { tools: [...tools.values()], signal: step.cancellation.signal };
    const { timeout } = options;
    const { scrub } = run.secrets;
    const doubts: string[] = [];
    const known = sessions.get(role);
    const isKnown = known?.isAlive && known.cellIds.join() === lineage;
    if (isKnown) sessions.delete(role);
    const session = isKnown ? known : await rebuild(sandbox, after, common, doubts, scrub);
    for (const doubt of doubts) step.warn("RECOVERY", `${role}'s Python session was rebuilt, and ${doubt}`);

    const id = keyOf(step).slice(0, 8);
    const replies: NonNullable<NonNullable<SavedCell["replay"]>["replies"]> = [];
    const ending = await session.run({
      ...common,
      code,
      timeout,
      number: after.length + 1,
      plot: `plot-${id}`,
      async callTool(name, args) {
        if (replies.length >= maxToolCalls) return { error: `A cell may call tools ${maxToolCalls} times at most.` };
        const inner = { ...caller, step, tools, maxOutput: maxToolResult };
        const { text, failed, isJson } = await callTool(inner, fromCode, name, args);
        const reply = failed
          ? { error: text.replace(/^Error: /, "") }
          : { value: isJson ? (tryJson(text) ?? null) : text };
        replies.push({ call: shortHash(name + args), ...reply });
        return reply;
      },
    });
    session.cellIds.push(id);
    sessions.get(role)?.close();
    sessions.set(role, session);
    // Whoever wrote the code should know why a variable is not what it was.
    const why = doubts.map((doubt) => `\n(Python was restarted before this cell, and ${doubt})`).join("");
    const error = ending.error && clip(scrub(why === "" ? ending.error : `${why.trim()}\n${ending.error}`), 10_000);
    const replay = timeout || replies.length > 0 ? { timeout, replies } : undefined;
    return { id, code, ...ending, error, replay };
  }

  const name = parent.numbered(`cell ${parent.hashOf(`${lineage} ${code}`)}`);
  return parent
    .child({ kind: "cell", name, schema: cellSchema }, async (step) => ({
      value: await shownAsTool(
        step,
        ["python", JSON.stringify({ code })],
        () => perform(step),
        ({ output, error }) => ({ result: output + (error ?? ""), failed: error !== undefined }),
      ),
    }))
    .then((cell) => JSON.parse(JSON.stringify(cell)));
}

/**
 * Runs the cells again in a copy of the workspace, so that no file changes. Cells that raised run again too, since
 * later ones may use what they had set by then.
 */
async function rebuild(
  sandbox: Sandbox,
  cells: readonly SavedCell[],
  common: Pick<CellRequest, "tools" | "signal">,
  doubts: string[],
  scrub: (text: string) => string,
): Promise<PythonSession> {
  if (cells.length === 0) return new PythonSession(sandbox);
  const start = async (): Promise<PythonSession> =>
    new PythonSession(sandbox, await sandbox.copyWorkspace(common.signal));
  let session = await start();
  const sound = new Set(cells);
  for (let index = 0; index < cells.length; index++) {
    const cell = cells[index] as SavedCell;
    if (!sound.has(cell)) continue;
    const replies = [...(cell.replay?.replies ?? [])];
    const again = await session.rerun({
      ...common,
      code: cell.code,
      number: index + 1,
      timeout: cell.replay?.timeout,
      async callTool(name, args) {
        const at = replies.findIndex(({ call }) => call === shortHash(name + args));
        return at < 0 ? { error: "This call was not made when the cell first ran." } : (replies.splice(at, 1)[0] ?? {});
      },
    });
    if (again.crashed || again.output !== cell.output || Boolean(again.error) !== Boolean(cell.error)) {
      const error = takeStart(scrub(again.error?.split("\n").at(-1) ?? ""), 300);
      doubts.push(`cell ${index + 1} did not end as it had at first, so its variables may differ. ${error}`.trim());
    }
    if (!again.crashed) continue;
    sound.delete(cell);
    [session, index] = [await start(), -1];
  }
  doubts.push(...(await session.leaveCopy(common.signal)));
  session.cellIds.push(...cells.map(({ id }) => id));
  return session;
}
