import { z } from "zod";
import { type ActionContext, TroupeError } from "../../src/index.js";
import { unlessUnusable } from "../job.js";
import { bullets, cut, sections } from "../text.js";
import { type Loss, lossOf } from "./loss.js";

/** A file that is to be changed. */
export interface Revision {
  readonly path: string;
  readonly before: string;
  /** What the user asked for. */
  readonly request: string;
  /** Why it is changed now, such as a failure. */
  readonly task: string;
  /** False for a file that a model wrote in this run, of which a fix may change more. */
  readonly isUsers: boolean;
  /** Set if a new version is made by edits, which quote what they take out, so that nothing is lost by oversight. */
  readonly byEdits?: boolean;
}

/** Asks for a new version. It must have one written again if `check` throws. `objection` belongs in the prompt. */
type Ask = (check: (code: string) => void, objection?: string) => Promise<string>;

const mostListed = 20;
const verdictSchema = z.object({
  reason: z.string().describe("one sentence"),
  verdict: z.enum(["keep", "remove"]).describe('"remove" only if all of it is meant to go'),
});

/**
 * A new version of a file, with none of its code left out. A model that leaves some out is told so. If it does so
 * again, a call of its own must find that the request wants it gone. For some lines, or in a file that a model wrote,
 * it is enough that the request names the code.
 */
export async function revise(ctx: Pick<ActionContext, "ask">, revision: Revision, ask: Ask): Promise<string> {
  const { path, before, request, isUsers, byEdits = false } = revision;
  const lossIn = (code: string): Loss | undefined => lossOf(before, code, request, isUsers);
  let wasTold = byEdits;
  const draft = await ask((code) => {
    const loss = lossIn(code);
    if (!loss || (wasTold && !loss.isElided)) return;
    wasTold = true;
    throw new Error(objectionTo(path, loss));
  });
  const unwantedIn = async (code: string): Promise<Loss | undefined> => {
    const loss = lossIn(code);
    return !loss || loss.isNamed || (await isMeant(ctx, revision, loss)) ? undefined : loss;
  };
  const loss = await unwantedIn(draft);
  if (!loss) return draft;
  const last = await ask(
    (code) => {
      const again = lossIn(code);
      // A smaller loss may be just what the request wants.
      if (again && (again.isElided || (!again.isNamed && sizeOf(again) >= sizeOf(loss))))
        throw new Error(objectionTo(path, again));
    },
    `An earlier answer could not be used. ${objectionTo(path, loss)}.`,
  );
  const rest = await unwantedIn(last);
  if (!rest) return last;
  const message = `The new version leaves out of ${path}: ${listOf(rest).join(", ")}. If that is to go, say so in the request.`;
  throw new TroupeError("INVALID_ANSWER", message);
}

function sizeOf({ definitions, lines }: Loss): number {
  return definitions.length + lines.length;
}

function listOf({ definitions, lines }: Loss): string[] {
  const all = [...definitions, ...lines.map((line) => `the line \`${cut(line, 0, 100)}\``)];
  return all.length > mostListed ? [...all.slice(0, mostListed), `${all.length - mostListed} more`] : all;
}

export function objectionTo(path: string, loss: Loss): string {
  return `It leaves out of ${path}: ${listOf(loss).join(", ")}. Keep all the code that the request does not ask to remove, and put no comment in the place of code`;
}

/** Whether a call of its own finds that the request wants this code gone. */
export async function isMeant(
  ctx: Pick<ActionContext, "ask">,
  { path, request, task }: Pick<Revision, "path" | "request" | "task">,
  loss: Loss,
): Promise<boolean> {
  const prompt = sections(
    `The request:\n${request}`,
    task && `The task:\n${task}`,
    `A new version of ${path} no longer has:\n${bullets(listOf(loss))}`,
    "Does the request or the task call for removing, renaming or replacing all of that, or must some of it be kept?",
  );
  return (await unlessUnusable(ctx.ask(prompt, { schema: verdictSchema })))?.verdict === "remove";
}
