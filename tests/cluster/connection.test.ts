import { once } from "node:events";
import { createServer } from "node:net";
import { createServer as createTlsServer } from "node:tls";
import { expect, onTestFinished, test } from "vitest";
import { Connection } from "../../src/cluster/connection.js";

async function portOf(server) {
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  return server.address().port;
}

test.each([
  ["rediss://localhost", ["localhost"]],
  ["valkeys://localhost", ["localhost"]],
  ["rediss://127.0.0.1", []],
])("%s sends the names %j for TLS", async (start, expected) => {
  const names = [];
  const server = createTlsServer({
    SNICallback: (name, done) => names.push(name) && done(new Error("no certificate")),
  });
  const redis = `${start}:${await portOf(server)}`;
  await expect(Connection.open({ redis, queue: "q" })).rejects.toThrow("Cannot reach Valkey");
  expect(names).toEqual(expected);
});

test("a server in cluster mode is named as the cause", async () => {
  const server = createServer((socket) =>
    socket
      .on("error", () => {})
      .on("data", (data) => {
        for (const [, command] of String(data).matchAll(/\*\d+\r\n\$\d+\r\n(\w+)/g)) {
          const refusal = /^hello$/i.test(command) ? "-ERR unknown command 'HELLO'" : "+OK";
          socket.write(
            `${/^eval/i.test(command) ? "-CROSSSLOT Keys in request don't hash to the same slot" : refusal}\r\n`,
          );
        }
      }),
  );
  const connection = await Connection.open({ redis: `redis://127.0.0.1:${await portOf(server)}`, queue: "q" });
  onTestFinished(() => connection.close());
  await expect(connection.send(() => connection.redis.eval("return 1", 2, "a", "b"))).rejects.toThrow("cluster mode");
});
