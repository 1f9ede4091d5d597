const blockBytes = 512;

/** A file for an archive. `content` must give exactly `size` bytes. */
export interface TarFile {
  readonly path: string;
  readonly size: number;
  readonly mode: number;
  readonly modified: number;
  readonly content: AsyncIterable<Buffer> | Iterable<Buffer>;
}

function header(type: "0" | "x", size: number, mode = 0o644, modified = 0): Buffer {
  const block = Buffer.alloc(blockBytes);
  const octal = (value: number, offset: number, digits: number): number =>
    block.write(value.toString(8).padStart(digits, "0"), offset, digits);
  block.write("file");
  octal(mode & 0o777, 100, 7);
  octal(0, 108, 7);
  octal(0, 116, 7);
  octal(size, 124, 11);
  octal(Math.max(0, Math.floor(modified / 1000)), 136, 11);
  // The checksum counts its own field as spaces.
  block.write(`        ${type}`, 148);
  block.write("ustar\u000000", 257);
  octal(
    block.reduce((sum, byte) => sum + byte, 0),
    148,
    7,
  );
  return block;
}

/** A record of a pax header, which begins with its own length. */
function paxRecord(key: string, value: string | number): string {
  const rest = ` ${key}=${value}\n`;
  const bytes = Buffer.byteLength(rest);
  return `${bytes + String(bytes + String(bytes).length).length}${rest}`;
}

const padding = (size: number): Buffer => Buffer.alloc(-size & (blockBytes - 1));

/** The bytes of a tar archive in the pax format, which allows any name and size. */
export async function* tar(files: Iterable<TarFile>): AsyncGenerator<Buffer> {
  for (const { path, size, mode, modified, content } of files) {
    const records = Buffer.from(paxRecord("path", path) + paxRecord("size", size));
    yield Buffer.concat([
      header("x", records.length),
      records,
      padding(records.length),
      header("0", size, mode, modified),
    ]);
    let written = 0;
    for await (const chunk of content) {
      written += chunk.length;
      yield chunk;
    }
    if (written !== size) throw new Error(`${path} changed while it was read.`);
    yield padding(size);
  }
  yield Buffer.alloc(2 * blockBytes);
}
