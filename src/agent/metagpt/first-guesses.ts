import { TroupeError } from "../../util/errors.js";
import { isMessage } from "../message.js";

/** What to write in place of each of MetaGPT's methods. */
const replacements = {
  _aask: "In the action's run(ctx), write: await ctx.ask(prompt).",
  _act: "Write act(ctx, action), which returns the reply. Most roles need none: give them actions.",
  _think: "Write think(ctx, taken), which returns the next action.",
  _observe: "Give the role watch: [SomeAction], and read ctx.news in its action.",
  _react: 'Give the role a mode, such as "by_order", or write think(ctx, taken) and act(ctx, action).',
  _watch: "Write super({ watch: [SomeAction] }), or the field watch = [SomeAction].",
  set_actions: "Write super({ actions: [SomeAction] }), or the field actions = [SomeAction].",
  _set_react_mode: 'Write super({ mode: "by_order" }). For max_react_loop, give maxSteps.',
  get_memories: "Read ctx.history, or this.memory.get(k).",
  run_project: "Write await team.run({ idea }).",
  "Team.deserialize":
    "Hire the roles first, and write await new Team().hire(roles).run({ recoverPath }). To load and not run, call deserialize(path) on that team.",
};

export function notInTroupe(method: keyof typeof replacements): never {
  throw new TroupeError("INVALID_ARGUMENT", `${method}() is MetaGPT's. ${replacements[method]}`);
}

/** Refuses a method that MetaGPT would call, and Troupe never does. `overrides` tells of code that may call it. */
export function refuseMetaGptHooks(role: object, overrides: (method: "think" | "act") => boolean): void {
  const hooks = ["_act", "_think", "_observe", "_react"] as const;
  for (const hook of hooks) {
    const mayBeCalled = overrides("act") || (hook !== "_act" && overrides("think"));
    if (typeof Reflect.get(role, hook) === "function" && !mayBeCalled) notInTroupe(hook);
  }
}

/** For `run(history)`, whose argument is really the `ctx`. */
export function refuseContextAsText(): never {
  const remedy = "Write run(ctx), and put ctx.history or ctx.news into the text.";
  throw new TroupeError("INVALID_ARGUMENT", `An action's run() is given a ctx, and not the history. ${remedy}`);
}

type Run = (this: { readonly name: string }, ...args: unknown[]) => unknown;
const checked = new WeakSet<object>();

/** Makes an action's `run` refuse messages in place of a `ctx`. A subclass's would fail with a bare TypeError. */
export function refuseHistoryInRun(action: object): void {
  let owner: object | null = action;
  while (owner && !Object.hasOwn(owner, "run")) owner = Object.getPrototypeOf(owner);
  const own: Run | undefined = owner && Object.getOwnPropertyDescriptor(owner, "run")?.value;
  if (!owner || typeof own !== "function" || checked.has(own)) return;
  const run: Run = function (...args) {
    const [given] = args;
    if (typeof given !== "string" && !Array.isArray(given) && !isMessage(given)) return own.apply(this, args);
    const what = `${this.name}.run() takes a ctx, and not messages or text.`;
    const remedy = "In an action or in act(), write await ctx.run(action). Elsewhere, write";
    throw new TroupeError("INVALID_ARGUMENT", `${what} ${remedy} await new Role({ actions: [action] }).run(text).`);
  };
  checked.add(run);
  Reflect.defineProperty(owner, "run", { value: run });
}
