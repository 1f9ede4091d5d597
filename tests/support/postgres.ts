import { execFileSync, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { chmodSync, chownSync, existsSync, mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, dirname, join } from "node:path";
import pg from "pg";
import { afterAll, beforeAll, beforeEach, expect } from "vitest";
import { until } from "./inspector-api.js";
import { freePort } from "./valkey.js";

const initdb = process.env.PATH.split(delimiter)
  .map((folder) => join(folder, "initdb"))
  .find(existsSync);
/** Where it is required, its absence fails the tests instead of skipping them. */
export const hasPostgres = Boolean(process.env.TROUPE_REQUIRE_POSTGRES ?? initdb);
export const password = "open-sesame-7c1d9e42";
/** PostgreSQL does not run as root. */
const user = process.getuid?.() === 0 ? { uid: 65534, gid: 65534 } : {};

/** The folder of the programs. If that user cannot reach them, as in root's home, it gets a copy. */
function findPrograms(folder) {
  if (!initdb) throw new Error("initdb is not on PATH. Install PostgreSQL, as .ci/run does.");
  const bin = dirname(realpathSync(initdb));
  if (!spawnSync(join(bin, "initdb"), ["--version"], { ...user, cwd: folder }).error) return bin;
  const copy = join(folder, "programs");
  const parts = ["bin", "lib", "share"].map((name) => join(bin, "..", name));
  mkdirSync(copy);
  // Hard links are quicker, but need one file system.
  if (spawnSync("cp", ["-al", ...parts, copy]).status !== 0) execFileSync("cp", ["-a", ...parts, copy]);
  return join(copy, "bin");
}

/** A PostgreSQL on loopback for the tests of one file, emptied before each. */
export function usePostgres() {
  let [folder, bin, server] = ["", "", undefined];
  const postgres = {
    url: "",
    port: 0,
    async start() {
      const settings = {
        listen_addresses: "127.0.0.1",
        port: postgres.port,
        unix_socket_directories: "",
        fsync: "off",
      };
      const flags = Object.entries(settings).flatMap(([name, value]) => ["-c", `${name}=${value}`]);
      server = spawn(join(bin, "postgres"), ["-D", "data/cluster", ...flags], { ...user, cwd: folder });
      let log = "";
      server.stderr.on("data", (text) => {
        log += text;
      });
      await until(() => expect(log).toContain("ready to accept connections"));
    },
    /** It breaks every connection. */
    async stop() {
      if (server?.kill("SIGINT")) await once(server, "exit");
    },
    async query(sql) {
      const client = new pg.Client(postgres.url);
      await client.connect();
      return (await client.query(sql).finally(() => client.end())).rows;
    },
  };
  beforeAll(async () => {
    folder = mkdtempSync(join(tmpdir(), "troupe-postgres-"));
    chmodSync(folder, 0o755);
    mkdirSync(join(folder, "data"));
    if (user.uid) chownSync(join(folder, "data"), user.uid, user.gid);
    writeFileSync(join(folder, "password"), password);
    bin = findPrograms(folder);
    const flags = ["--username=troupe", "--pwfile=password", "--auth=password", "--encoding=UTF8", "--no-locale"];
    execFileSync(join(bin, "initdb"), [...flags, "--no-sync", "data/cluster"], { ...user, cwd: folder, stdio: "pipe" });
    postgres.port = await freePort();
    postgres.url = `postgres://troupe:${password}@127.0.0.1:${postgres.port}/postgres`;
    await postgres.start();
  }, 60_000);
  beforeEach(async () => {
    await postgres.query("drop schema public cascade; create schema public");
  });
  afterAll(async () => {
    await postgres.stop();
    rmSync(folder, { recursive: true, force: true });
  });
  return postgres;
}
