import { open } from "node:fs/promises";

// The format: https://github.com/ggml-org/ggml/blob/master/docs/gguf.md
const magic = "GGUF";
const version = 3;
const alignment = 32;
const valueTypes = { uint32: 4, int32: 5, float32: 6, bool: 7, string: 8, array: 9 } as const;
const tensorTypes = { F32: 0, Q4_0: 2, Q8_0: 8 } as const;

export type GgufValue =
  | string
  | boolean
  | { uint32: number }
  | { float32: number }
  | { strings: readonly string[] }
  | { int32s: readonly number[] };

export interface GgufTensor {
  readonly name: string;
  /** Outermost dimension first, as safetensors has it. */
  readonly shape: readonly number[];
  readonly type: keyof typeof tensorTypes;
  readonly byteLength: number;
  data(): AsyncIterable<Uint8Array>;
}

export async function isGguf(path: string): Promise<boolean> {
  const file = await open(path);
  try {
    const { buffer } = await file.read(Buffer.alloc(magic.length), 0, magic.length, 0);
    return buffer.toString("latin1") === magic;
  } finally {
    await file.close();
  }
}

/** The bytes of a GGUF file, in order. */
export async function* ggufBytes(
  metadata: Readonly<Record<string, GgufValue>>,
  tensors: readonly GgufTensor[],
): AsyncGenerator<Uint8Array> {
  const entries = Object.entries(metadata);
  const parts: Buffer[] = [Buffer.from(magic), uint32(version), uint64(tensors.length), uint64(entries.length)];
  for (const [key, value] of entries) parts.push(string(key), ...typed(value));
  let offset = 0;
  for (const { name, shape, type, byteLength } of tensors) {
    parts.push(string(name), uint32(shape.length), ...shape.toReversed().map(uint64));
    parts.push(uint32(tensorTypes[type]), uint64(offset));
    offset += byteLength + padding(byteLength).length;
  }
  const header = Buffer.concat(parts);
  yield header;
  yield padding(header.length);
  for (const tensor of tensors) {
    yield* tensor.data();
    yield padding(tensor.byteLength);
  }
}

function typed(value: GgufValue): Buffer[] {
  if (typeof value === "string") return [uint32(valueTypes.string), string(value)];
  if (typeof value === "boolean") return [uint32(valueTypes.bool), Buffer.of(Number(value))];
  if ("uint32" in value) return [uint32(valueTypes.uint32), uint32(value.uint32)];
  if ("float32" in value) return [uint32(valueTypes.float32), Buffer.from(Float32Array.of(value.float32).buffer)];
  const [type, items] =
    "strings" in value ? [valueTypes.string, value.strings.map(string)] : [valueTypes.int32, value.int32s.map(uint32)];
  return [uint32(valueTypes.array), uint32(type), uint64(items.length), Buffer.concat(items)];
}

function uint32(value: number): Buffer {
  const bytes = Buffer.allocUnsafe(4);
  bytes.writeUInt32LE(value >>> 0);
  return bytes;
}

function uint64(value: number): Buffer {
  const bytes = Buffer.allocUnsafe(8);
  bytes.writeBigUInt64LE(BigInt(value));
  return bytes;
}

function string(value: string): Buffer {
  return Buffer.concat([uint64(Buffer.byteLength(value)), Buffer.from(value)]);
}

function padding(length: number): Buffer {
  return Buffer.alloc((alignment - (length % alignment)) % alignment);
}
