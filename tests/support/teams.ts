import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { Action, Memory, Role, Team } from "troupe";

/** An action of the given name whose `run` is the given function. */
export function action(name, run, options = {}) {
  return new (class extends Action {
    run(ctx) {
      return run(ctx);
    }
  })({ name, ...options });
}

/** A role with one action, named after the role: Ann does AnnWork. */
export function role(name, run, options = {}) {
  return new Role({ name, actions: [action(`${name}Work`, run)], ...options });
}

export function team(roles, options = {}) {
  return new Team({ storage: false, ...options }).hire(roles);
}

/** A whole message, with an id of its own. */
export const messageOf = (input) => new Memory().add(input);

export const contents = (messages) => messages.map(({ content }) => content);

export function eventsOf(source, ...types) {
  const events = [];
  source.events$.subscribe((event) => (types.length === 0 || types.includes(event.type)) && events.push(event));
  return events;
}

/** Makes one `ctx.ask` in a team, and gives its value or its error along with all else that the run showed. */
export async function askOnce(config, options = {}, { prompt = "Hello", compact = true, ...runOptions } = {}) {
  let value: unknown;
  const asking = team(
    role(
      "Ann",
      async (ctx) => {
        value = await ctx.ask(prompt, options);
      },
      { compact },
    ),
    { config },
  );
  const events = eventsOf(asking);
  const outcome = await asking.run({ idea: "go", ...runOptions }).catch((error) => ({ error }));
  const of = (type) => events.filter((event) => event.type === type);
  return { ...outcome, value, events, of, usage: asking.usage, warnings: of("warning") };
}

export function write(path, content) {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, content);
  return resolve(path);
}
