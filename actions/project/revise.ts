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
  /** False for a file that a model wrote in this run. A fix may change more of such a file. */
  readonly isUsers: boolean;
  /** Set if the new version is made by edits. They quote what they remove, so nothing is lost by accident. */
  readonly byEdits?: boolean;
}

/** Asks for a new version, and must ask again if `check` throws. `objection` goes into the prompt. */
type Ask = (check: (code: string) => void, objection?: string) => Promise<string>;

const maxListed = 20;
const verdictSchema = z.object({
  reason: z.string().describe("one sentence"),
  verdict: z.enum(["keep", "remove"]).describe('"remove" only if all of it is meant to go'),
});

/**
 * Gets a new version of a file that omits none of its code. A model that omits some is told so. If it does so again, a
 * separate call must confirm that the request wants the code removed. For a few lines, or in a file that a model wrote,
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
    throw new Error(describeLoss(path, loss));
  });
  const unwantedIn = async (code: string): Promise<Loss | undefined> => {
    const loss = lossIn(code);
    return !loss || loss.isNamed || (await isLossIntended(ctx, revision, loss)) ? undefined : loss;
  };
  const loss = await unwantedIn(draft);
  if (!loss) return draft;
  const last = await ask(
    (code) => {
      const again = lossIn(code);
      // A smaller loss may be just what the request wants.
      if (again && (again.isElided || (!again.isNamed && lossSize(again) >= lossSize(loss))))
        throw new Error(describeLoss(path, again));
    },
    `An earlier answer could not be used. ${describeLoss(path, loss)}.`,
  );
  const rest = await unwantedIn(last);
  if (!rest) return last;
  const message = `The new version leaves out of ${path}: ${listLoss(rest).join(", ")}. If that is to go, say so in the request.`;
  throw new TroupeError("INVALID_ANSWER", message);
}

function lossSize({ definitions, lines }: Loss): number {
  return definitions.length + lines.length;
}

function listLoss({ definitions, lines }: Loss): string[] {
  const all = [...definitions, ...lines.map((line) => `the line \`${cut(line, 0, 100)}\``)];
  return all.length > maxListed ? [...all.slice(0, maxListed), `${all.length - maxListed} more`] : all;
}

export function describeLoss(path: string, loss: Loss): string {
  return `It leaves out of ${path}: ${listLoss(loss).join(", ")}. Keep all the code that the request does not ask to remove, and put no comment in the place of code`;
}

/** Asks in a separate call whether the request wants this code removed. */
export async function isLossIntended(
  ctx: Pick<ActionContext, "ask">,
  { path, request, task }: Pick<Revision, "path" | "request" | "task">,
  loss: Loss,
): Promise<boolean> {
  const prompt = sections(
    `The request:\n${request}`,
    task && `The task:\n${task}`,
    `A new version of ${path} no longer has:\n${bullets(listLoss(loss))}`,
    "Does the request or the task call for removing, renaming or replacing all of that, or must some of it be kept?",
  );
  return (await unlessUnusable(ctx.ask(prompt, { schema: verdictSchema })))?.verdict === "remove";
}
