import type { Action, ActionRef } from "../../agent/action.js";
import type { StepContext } from "../../agent/action-context.js";
import { actionRefSchema, toAction } from "../../agent/runnable.js";
import { findJson } from "../../structured/find-json.js";
import type { ReadResult } from "../../structured/reader.js";
import { isRecord } from "../../util/json.js";
import { check, normalizeName } from "../../util/validate.js";
import type { Member } from "../member.js";

const stop = "none";

/** Has the role's model, or its person, pick the next action. `mayStop` offers the choice of none. */
export function chooseAction(
  ctx: StepContext,
  actions: readonly Action[],
  mayStop: boolean,
): Promise<Action | undefined> {
  const names = [...new Set(actions.map(({ name }) => name)), ...(mayStop ? [stop] : [])];
  const menu = actions.map(
    ({ name, instruction }, index) => `${index}. ${name}${instruction ? `: ${instruction}` : ""}`,
  );
  const question = [
    "Which of your actions should you take next?",
    ...menu,
    ...(mayStop ? [`Choose "${stop}" if there is nothing more to do.`] : []),
  ].join("\n");

  function read(text: string): ReadResult<Action | undefined> {
    const json = findJson(text).at(-1)?.value;
    const entries = Object.entries(isRecord(json) ? json : {});
    const isName = (value: unknown): boolean =>
      names.some((name) => normalizeName(name) === normalizeName(String(value)));
    // The key may be in any language.
    const naming = entries.filter(([, value]) => isName(value));
    const [, chosen] =
      entries.find(([key]) => /action|choice/i.test(key)) ?? (naming.length === 1 ? naming : entries)[0] ?? [];
    const choice = String(chosen ?? json ?? text)
      .normalize("NFKC")
      .trim();
    const words = choice.split(/[^\p{L}\p{M}\p{N}\p{Join_Control}_-]+/u).map(normalizeName);
    const named = actions.filter(({ name }) => normalizeName(name) === normalizeName(choice));
    const mentioned = named.length > 0 ? named : actions.filter(({ name }) => words.includes(normalizeName(name)));
    if (new Set(mentioned.map(({ name }) => name)).size === 1) return { value: mentioned[0] };
    if (words[0] === stop || choice === "-1") return { value: undefined };
    if (!/^\d+\.?$/.test(choice)) return { problem: `Name exactly one of: ${names.join(", ")}.` };
    const numbered = actions[Number.parseInt(choice, 10)];
    if (!numbered)
      ctx.warn("NO_CHOICE", `${ctx.role.name} chose action ${choice}, which it does not have, so its turn ended.`);
    return { value: numbered };
  }

  const schema = {
    type: "object",
    properties: { action: { type: "string", enum: names } },
    required: ["action"],
    additionalProperties: false,
  };
  return ctx.askFor([...ctx.history, question], {
    schema,
    serverSchema: schema,
    hint: 'Answer with JSON: {"action": "<its name>"}',
    read,
  });
}

/** The action that `think` has picked: the role's own, if it has that one. */
export function ownAction(role: Member, choice: ActionRef | null | undefined): Action | undefined {
  if (choice === undefined || choice === null) return undefined;
  if (role.actions.includes(choice as Action)) return choice as Action;
  return (
    role.actions.find((action) => action.constructor === choice) ??
    toAction(check(actionRefSchema, choice, "What think() returned"))
  );
}
