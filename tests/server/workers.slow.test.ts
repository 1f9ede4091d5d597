import { postgresStore } from "troupe/stores";
import { describe, expect, test } from "vitest";
import { hasPostgres, usePostgres } from "../support/postgres.js";
import { connector } from "../support/sql-stores.js";
import { hasValkey, useValkey } from "../support/valkey.js";
import { call, eventually, gate, role, served, shown } from "./support.js";

describe.runIf(hasPostgres && hasValkey)("on workers and PostgreSQL", () => {
  const [postgres, valkey] = [usePostgres(), useValkey()];
  const connect = connector((options) => postgresStore(postgres.url, options));

  test("a reply keeps its order, waits for an approval and streams", async () => {
    const { open, opened } = gate();
    const team = (tools) => [
      role("Greeter", { run: () => "Hello" }),
      role("Bot", { tools }, { watch: ["GreeterReply"] }),
    ];
    const script = ({ number }) => (number === 1 ? [call("refund", { id: "1" })] : ["Paid ", opened, "back"]);
    const store = await connect();
    await valkey.serve(served({ team, script, setup: { store } }).threads);
    const front = served({ team, setup: { store, cluster: valkey.client() } });
    const chat = front.chat();
    await chat.sendMessage({ text: "hi" });
    await chat.addToolApprovalResponse({ id: chat.lastMessage.parts[1].approval.id, approved: true });
    await eventually(() => expect(shown(chat)).toEqual(["Hello", "tool-refund output-available", "Paid"]));
    open();
    await eventually(() =>
      expect([shown(chat).at(-1), chat.status, front.requests]).toEqual(["Paid back", "ready", []]),
    );
  });
});
