import { type ChildProcess, spawn, spawnSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { type AddressInfo, createServer } from "node:net";
import { Redis } from "ioredis";
import { z } from "zod";

export type Fsync = "everysec" | "always";

const entrySchema = z.object({ kind: z.string(), path: z.string().optional(), value: z.unknown().optional() });
const install = "Install it with: apt install valkey-server, brew install valkey, or conda-forge's valkey-server.";

export function valkeyVersion(): string {
  const { error, stdout } = spawnSync("valkey-server", ["--version"], { encoding: "utf8" });
  if (error) throw new Error(`This benchmark needs valkey-server on PATH. ${install}`);
  return /v=(\S+)/.exec(stdout)?.[1] ?? "of an unknown version";
}

/** A server of our own, set up as docs/cluster.md says. */
export class Valkey {
  readonly url: string;
  readonly #child: ChildProcess;
  readonly #client: Redis;

  private constructor(child: ChildProcess, url: string) {
    this.#child = child;
    this.url = url;
    // Connections are refused until the server listens. A command that gives up rejects.
    this.#client = new Redis(url, { retryStrategy: () => 250 }).on("error", () => {});
  }

  static async start(dir: string, appendfsync: Fsync): Promise<Valkey> {
    const [port, requirepass] = [await freePort(), randomUUID()];
    const settings = { bind: "127.0.0.1", port, requirepass, dir, appendonly: "yes", appendfsync };
    const flags = Object.entries({ ...settings, "maxmemory-policy": "noeviction" });
    const args = flags.flatMap(([name, value]) => [`--${name}`, String(value)]);
    const child = spawn("valkey-server", args, { stdio: "ignore" });
    process.once("exit", () => child.kill("SIGKILL"));
    const valkey = new Valkey(child, `redis://:${requirepass}@127.0.0.1:${port}`);
    await valkey.#client.ping();
    return valkey;
  }

  async journalOf(run: string): Promise<z.infer<typeof entrySchema>[]> {
    const records = await this.#client.lrange(`troupe:troupe:journal:${run}`, 0, -1);
    return records.map((record) => entrySchema.parse(JSON.parse(record)));
  }

  /** When BullMQ gave a run to a worker, and when it found that worker gone. */
  async jobEvents(): Promise<{ type: "active" | "stalled"; run: string; time: number }[]> {
    const events = await this.#client.xrange("troupe-jobs:troupe:events", "-", "+");
    return events.flatMap(([id, [, type, , job = ""]]) =>
      type === "active" || type === "stalled"
        ? { type, run: job.slice("run-".length), time: Number.parseInt(id, 10) }
        : [],
    );
  }

  /** Its CPU time in milliseconds, and its memory in bytes without temporary buffers. */
  async usage(): Promise<{ cpu: number; bytes: number }> {
    const info = await this.#client.info();
    const field = (name: string): number => z.coerce.number().parse(new RegExp(`^${name}:(.*)`, "m").exec(info)?.[1]);
    return {
      cpu: (field("used_cpu_user") + field("used_cpu_sys")) * 1000,
      bytes: field("used_memory") - field("mem_clients_normal") - field("mem_aof_buffer"),
    };
  }

  async stop(): Promise<void> {
    this.#client.disconnect();
    if (this.#child.kill("SIGKILL")) await once(this.#child, "exit");
  }
}

async function freePort(): Promise<number> {
  const server = createServer();
  await once(server.listen(0, "127.0.0.1"), "listening");
  const { port } = server.address() as AddressInfo;
  await once(server.close(), "close");
  return port;
}
