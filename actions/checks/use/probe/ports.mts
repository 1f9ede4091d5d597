import { spawnSync } from "node:child_process";
import { once } from "node:events";
import { existsSync, readdirSync, readFileSync, readlinkSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";

export interface Listener {
  readonly host: string;
  readonly port: number;
  /** If the network is allowed, the loopback interface is the machine's, and its other servers must get no request. */
  readonly isOurs: boolean;
}

const listening = "0A";

export function listeners(): Listener[] {
  return existsSync("/proc/net/tcp") ? fromProc() : fromLsof();
}

function fromProc(): Listener[] {
  // After the name come the state, the parent and the process group.
  const groupOf = (pid: string) =>
    orEmpty(() => readFileSync(`/proc/${pid}/stat`, "utf8"))
      .replace(/.*\) /s, "")
      .split(" ")[2];
  const group = groupOf("self");
  const ours = readdirSync("/proc")
    .filter((pid) => /^\d+$/.test(pid) && groupOf(pid) === group)
    .flatMap((pid) =>
      orEmpty(() => readdirSync(`/proc/${pid}/fd`).join(" "))
        .split(" ")
        .map((fd) => orEmpty(() => readlinkSync(`/proc/${pid}/fd/${fd}`))),
    );
  return ["tcp", "tcp6"]
    .flatMap((table) => orEmpty(() => readFileSync(`/proc/net/${table}`, "utf8")).split("\n"))
    .map((line) => line.trim().split(/\s+/))
    .filter((fields) => fields[3] === listening)
    .map((fields) => {
      const [address = "", port = ""] = (fields[1] as string).split(":");
      const host = /^0{24}01000000$/.test(address) ? "::1" : "127.0.0.1";
      return { host, port: Number.parseInt(port, 16), isOurs: ours.includes(`socket:[${fields[9]}]`) };
    });
}

/** On macOS, this process leads a group of its own. */
function fromLsof(): Listener[] {
  const { stdout, error } = spawnSync("lsof", ["-nP", "-iTCP", "-sTCP:LISTEN", "-Fgn"], { encoding: "utf8" });
  if (error) throw new Error("A server's port is found through /proc or lsof, and this machine has neither.");
  return stdout.split(/^p/m).flatMap((owner) =>
    [...owner.matchAll(/^n(.*):(\d+)$/gm)].map(([, address, port]) => ({
      host: address === "[::1]" ? "::1" : "127.0.0.1",
      port: Number(port),
      isOurs: owner.includes(`\ng${process.pid}\n`),
    })),
  );
}

/** A process may end while it is read. */
function orEmpty(read: () => string): string {
  try {
    return read();
  } catch {
    return "";
  }
}

/** Throws if this process cannot listen, or cannot see that it does. The server would otherwise get the blame. */
export async function freePort(): Promise<number> {
  const server = createServer();
  await once(server.listen(0, "127.0.0.1"), "listening");
  const { port } = server.address() as AddressInfo;
  const isSeen = listeners().some((listener) => listener.isOurs && listener.port === port);
  await once(server.close(), "close");
  if (!isSeen) throw new Error("The ports that a program listens on cannot be listed here.");
  return port;
}
