import { existsSync, readdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { requestFile } from "./request.js";

/** The files through which the server and the responder communicate. */
export class RelayFolder {
  readonly path: string;

  constructor(path: string) {
    this.path = path;
  }

  /** The requests so far, oldest first. */
  get ids(): string[] {
    return readdirSync(this.path)
      .flatMap((name) => /^(\d+)\.request\.txt$/.exec(name)?.[1] ?? [])
      .sort((a, b) => Number(a) - Number(b));
  }

  /** Those that still wait for a reply. */
  get open(): string[] {
    return this.ids.filter((id) => !this.has(`${id}.reply.txt`) && !this.has(`${id}.cancelled`));
  }

  request(id: string): string {
    return this.read(requestFile(id));
  }

  has(name: string): boolean {
    return existsSync(join(this.path, name));
  }

  read(name: string): string {
    return readFileSync(join(this.path, name), "utf8");
  }

  /** Write atomically, since the other side may be reading. */
  write(name: string, content: string | Buffer): string {
    const path = join(this.path, name);
    writeFileSync(`${path}.part`, content);
    renameSync(`${path}.part`, path);
    return path;
  }
}

export const formatId = (number: number): string => String(number).padStart(3, "0");
