import { Action, Role, Team } from "troupe";
import { Graph } from "troupe/graph";
import { describe, expect, test } from "vitest";
import { startServer } from "../support/server.js";
import { write } from "../support/teams.js";

/** A class as a minifier leaves it. */
const renamed = (Class, value) => Object.defineProperty(Class, "name", { value });
const actionClass = (name, run = () => "done") =>
  renamed(
    class extends Action {
      run(ctx) {
        return run(ctx);
      }
    },
    name,
  );
const roleClass = (name) => renamed(class extends Role {}, name);
const work = (name, options) => new Action({ name, run: () => name, ...options });
const teamOf = (roles, options) => new Team({ human: () => undefined, ...options }).hire(roles);
const start = (roles, options) => teamOf(roles, options).run({ idea: "Go", storage: "run" });
const messagesOf = ({ warnings }) => warnings.map(({ message }) => message);
const quiet = { onEvent() {} };

describe("a team with minified classes", () => {
  test("runs, with a warning that names them", async () => {
    const team = teamOf(new Role({ name: "Ann", actions: [actionClass("e")] }));
    const result = await team.run({ idea: "Go", ...quiet });
    expect([result.output, messagesOf(result)]).toEqual([
      "done",
      [expect.stringMatching(/"e" of Ann.*Give each a name/)],
    ]);
  });

  test("has no warning if they are given names", async () => {
    class Short extends Action {
      static name = "x";
      run = () => "done";
    }
    const actions = [new (actionClass("e"))({ name: "Draft" }), Short];
    expect((await start(new (roleClass("t"))({ name: "Ann", actions, mode: "by_order" }))).warnings).toEqual([]);
  });

  test("is refused if two actions have one name", async () => {
    const roles = ["Ann", "Bob"].map((name) => new Role({ name, actions: [actionClass("e")] }));
    await expect(start(roles)).rejects.toThrow(/named two classes "e".*Give each a name/);
  });

  test("is refused if long-term memory would be kept under such a name", async () => {
    await expect(start(new (roleClass("e"))({ actions: [work("A")], longTermMemory: true }))).rejects.toThrow(
      "keeps long-term memory under the name of its minified class",
    );
  });

  test("may have two role classes of one name, until a message is sent to one", async () => {
    const [Ann, Bob] = [roleClass("e"), roleClass("e")];
    const run = (action) =>
      teamOf([new Ann({ name: "Ann", actions: [action] }), new Bob({ name: "Bob", actions: [work("B")] })]).run({
        idea: "Go",
      });
    const declared = work("A", { send_to: Bob });
    expect((await run(work("A"))).reason).toBe("done");
    for (const action of [declared, work("A", { run: () => ({ content: "Hi", send_to: Bob }) })])
      await expect(run(action)).rejects.toThrow('both answer to "e"');
  });

  test.each([
    ["an action in ctx.run", () => actionClass("e"), "An action in ctx.run()"],
    ["a role in ctx.run", () => new (roleClass("e"))({ actions: [work("B")] }), "A role that works inside another"],
    ["its action", () => new Role({ name: "Bob", actions: [actionClass("e")] }), "An action of Bob"],
  ])("is refused for %s, which migrate cannot rename, unless the run is not saved", async (_, inner, what) => {
    const ann = () => new Role({ name: "Ann", actions: [work("A", { run: (ctx) => ctx.run(inner(), "Hi") })] });
    await expect(start(ann())).rejects.toThrow(`${what} is named "e" after its minified class`);
    expect((await teamOf(ann()).run({ idea: "Go", storage: false, ...quiet })).reason).toBe("done");
  });

  test("a graph is refused before it starts, for its own class and for a node's", async () => {
    const options = (action) => ({
      nodes: { a: action },
      edges: [
        ["entry", "a"],
        ["a", "exit"],
      ],
    });
    const Mine = renamed(class extends Graph {}, "t");
    await expect(new Mine(options(work("A"))).run({ message: "Hi" })).rejects.toThrow('A graph is named "t"');
    await expect(new Graph(options(actionClass("e"))).run({ message: "Hi" })).rejects.toThrow(
      'the node a is named "e"',
    );
  });
});

describe("a waiting run, in the next build", () => {
  const build = (draft, approve, [First, Second] = [Role, Role], names = [{ name: "Ann" }, { name: "Bob" }]) => {
    const [Draft, Approve] = [actionClass(draft), actionClass(approve, (ctx) => ctx.ask("Send it?"))];
    return teamOf([
      new First({ ...names[0], actions: [Draft] }),
      new Second({ ...names[1], actions: [Approve], watch: [Draft], is_human: true }),
    ]);
  };
  async function wait(team) {
    const { questions } = await team.run({ idea: "Go", storage: "run", ...quiet });
    return (next, options) =>
      next.run({ recoverPath: "run", answers: { [questions[0].id]: "yes" }, ...quiet, ...options });
  }

  test.each([
    ["other names", ["n", "r"], 'Give each a name.*{"actions":{"e":"NEW NAME","t":"NEW NAME"}}'],
    ["each other's names", ["t", "e"], "Give each a name"],
    ["their real names", ["Draft", "Approve"], '{"actions":{"e":"Draft","t":"Approve"}}'],
  ])("is refused if the actions have %s, and nothing is lost", async (_, names, remedy) => {
    const resume = await wait(build("e", "t"));
    await expect(resume(build(...names))).rejects.toMatchObject({
      code: "INVALID_SAVE",
      message: expect.stringMatching(remedy),
    });
    expect((await resume(build("e", "t"))).output).toBe("yes");
  });

  test("is refused if it was saved before the code was minified", async () => {
    const resume = await wait(build("Draft", "Approve"));
    await expect(resume(build("e", "t"))).rejects.toThrow(/"Draft", "Approve".*Use the saved names/);
  });

  test("is refused if two roles have each other's names, and goes on with migrate", async () => {
    const withRoles = (...names) => build("Draft", "Approve", names.map(roleClass), []);
    const resume = await wait(withRoles("e", "t"));
    await expect(resume(withRoles("t", "e"))).rejects.toThrow('the roles "e", "t", and this build has "t", "e"');
    const { history } = await resume(withRoles("Writer", "Editor"), {
      migrate: { roles: { e: "Writer", t: "Editor" } },
    });
    expect(history.map(({ sent_from }) => sent_from)).toEqual(["", "Writer", "Editor"]);
  });

  test("goes on if only the classes of named roles have changed", async () => {
    const resume = await wait(build("Draft", "Approve", ["e", "t"].map(roleClass)));
    expect((await resume(build("Draft", "Approve", ["t", "e"].map(roleClass)))).output).toBe("yes");
  });

  test("is refused if a message to such a class is undelivered, until the role has that address", async () => {
    const withClass = (Cy, options) =>
      teamOf([
        new Role({ name: "Ann", actions: [work("A", { send_to: Cy })] }),
        new Role({ name: "Bob", is_human: true, actions: [new Action({ name: "B", instruction: "Well?" })] }),
        new Cy({ name: "Cy", actions: [work("C")], watch: [], ...options }),
      ]);
    const resume = await wait(withClass(roleClass("e")));
    await expect(resume(withClass(roleClass("t")))).rejects.toThrow('Give Cy the option addresses: ["e"]');
    expect((await resume(withClass(roleClass("t"), { addresses: ["e"] }))).output).toBe("C");
  });
});

describe("an entry under roles:", () => {
  async function withEntries(...entries) {
    const server = await startServer(() => "an answer");
    const lines = entries.map((entry) => `  - ${JSON.stringify(entry)}\n`);
    write("config2.yaml", `llm: ${JSON.stringify(server.config().llm)}\nroles:\n${lines.join("")}`);
    return server;
  }
  const careful = (role) => ({ role, llm: { model: "careful" } });
  const asker = (Class, name) => new Class({ name, actions: [new Action({ name: "Ask", instruction: "Answer." })] });

  test("that matches nobody is reported with its line", async () => {
    await withEntries(careful("Auditor"), careful("Auditr"));
    expect(messagesOf(await start(asker(Role, "Auditor")))).toEqual([
      expect.stringMatching(/config2\.yaml.*4.*"Auditr" under roles: is not.*"Auditor"/),
    ]);
  });

  test("is not reported if it matches a role that an action runs", async () => {
    const server = await withEntries(careful("Auditor"));
    const delegate = work("A", { run: (ctx) => ctx.run(asker(Role, "Auditor"), "Hi") });
    const { warnings } = await start(new Role({ name: "Ann", actions: [delegate] }));
    expect([warnings, server.requests[0].body.model]).toEqual([[], "careful"]);
  });

  test("that may mean a minified class is refused before any call, until that role has an entry", async () => {
    const server = await withEntries(careful("Auditor"));
    await expect(start(asker(roleClass("e"), "Ash"))).rejects.toThrow(/"Auditor".*may be the class of Ash/);
    expect(server.requests).toEqual([]);
    await withEntries(careful("Auditor"), { role: "Ash" });
    expect((await teamOf(asker(roleClass("e"), "Ash")).run({ idea: "Go" })).output).toBe("an answer");
  });
});
