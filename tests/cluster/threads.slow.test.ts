import { TroupeError } from "troupe";
import { sqliteStore } from "troupe/stores";
import { describe, expect, onTestFinished, test } from "vitest";
import { contents, write } from "../support/teams.js";
import { asked, hanging, support } from "../support/threads.js";
import { hasValkey, useValkey } from "../support/valkey.js";

describe.runIf(hasValkey)("threads on workers", () => {
  const valkey = useValkey();

  test("are sent to, answered and streamed, with the worker's options", async () => {
    const script = (request) => (asked(request) === "bad" ? new TroupeError("MODEL_REFUSED", "No.") : undefined);
    const { threads, another, refund } = support({ script });
    await valkey.serve(threads, { services: { db: "on the worker" } });
    const client = another({ cluster: valkey.client() });
    const tokens = [];
    const onEvent = (event) => event.type === "token" && tokens.push(event.text);
    const results = await Promise.all([
      client.send("t", "a", { onEvent }),
      client.send("t", "refund 7", { context: { userId: 1 } }),
    ]);
    expect([results.map(({ reason }) => reason), tokens.join("")]).toEqual([["done", "waiting"], "Re: a"]);
    expect((await client.answer("t", results[1].questions[0].id, "yes")).reply.content).toBe("Result: refunded 7");
    expect(refund.mock.calls).toMatchObject([[{}, { context: { userId: 1 }, services: { db: "on the worker" } }]]);
    await expect(client.send("t", "bad")).rejects.toMatchObject({ code: "MODEL_REFUSED" });
    expect((await client.get("t")).history.length).toBe(5);
  });

  test("are served by troupe worker, from a file that exports them", async () => {
    const file = write(
      "threads.mjs",
      `import { Action, Role, Threads } from "troupe";
      const count = new Action({ name: "Count", run: ({ history }) => \`\${history.length} so far\` });
      export default new Threads(() => new Role({ name: "Ann", actions: [count] }));`,
    );
    const worker = await valkey.worker([], { file });
    onTestFinished(() => sqliteStore("storage/threads.db").close());
    const client = support({ store: undefined }).another({ cluster: valkey.client() });
    for (const text of ["a", "b"]) await client.send("t", text);
    expect(contents((await client.get("t")).history)).toEqual(["a", "1 so far", "b", "3 so far"]);
    worker.child.kill("SIGTERM");
    expect((await worker.exit()).code).toBe(0);
  });

  test("go on with another worker, and add no message twice", async () => {
    const { script, arrived } = hanging(undefined);
    const { threads, another, order, model } = support({ script });
    const first = await valkey.serve(threads);
    const sending = another({ cluster: valkey.client() }).send("t", "order 1");
    await arrived;
    await first.close();
    await valkey.serve(another());
    expect((await sending).reply.content).toBe("Result: parcel P1");
    expect([contents((await threads.get("t")).history), order.mock.calls.length, model.calls.length]).toEqual([
      ["order 1", "Result: parcel P1"],
      1,
      3,
    ]);
  });

  test.each(["signal", "cancel"])("are stopped by a %s", async (how) => {
    const { script, arrived } = hanging("slow");
    const { threads, another } = support({ script });
    await valkey.serve(threads);
    const [client, stop] = [another({ cluster: valkey.client() }), new AbortController()];
    const sending = client.send("t", "slow", { signal: stop.signal });
    await arrived;
    await (how === "signal" ? stop.abort() : another().cancel("t"));
    expect(await sending).toMatchObject({ reason: "aborted", messages: [{ content: "slow" }] });
    expect((await client.resume("t")).reply.content).toBe("Re: slow");
  });
});
