/** Q8_0 stores each 32 values as a float16 scale and 32 signed bytes. */
const q8Block = { values: 32, bytes: 34 } as const;
/** Q4_0 stores them as a float16 scale and 32 half bytes. */
const q4Block = { values: 32, bytes: 18 } as const;

/** `fileType` is llama.cpp's number for a model whose matrices are mostly of this type. */
export const quantizations = {
  Q8_0: { ...q8Block, fileType: 7, quantize: quantizeQ8 },
  Q4_0: { ...q4Block, fileType: 2, quantize: quantizeQ4 },
} as const;
export type Quantization = keyof typeof quantizations;

/** A BF16 value is the top half of a float32. */
export function widenBf16(halves: Uint16Array): Float32Array {
  const bits = new Uint32Array(halves.length);
  for (let index = 0; index < halves.length; index++) bits[index] = (halves[index] ?? 0) << 16;
  return new Float32Array(bits.buffer);
}

/** Rounds at each step as llama.cpp's reference quantizer does. */
function quantizeQ8(values: Float32Array): Uint8Array {
  const blocks = values.length / q8Block.values;
  const output = new DataView(new ArrayBuffer(blocks * q8Block.bytes));
  for (let block = 0; block < blocks; block++) {
    const from = block * q8Block.values;
    const to = block * q8Block.bytes;
    let largest = 0;
    for (let index = 0; index < q8Block.values; index++) {
      const magnitude = Math.abs(values[from + index] ?? 0);
      if (magnitude > largest) largest = magnitude;
    }
    const scale = Math.fround(largest / 127);
    const inverse = scale === 0 ? 0 : Math.fround(1 / scale);
    output.setUint16(to, float16Bits(scale), true);
    for (let index = 0; index < q8Block.values; index++) {
      const scaled = Math.fround((values[from + index] ?? 0) * inverse);
      // setInt8 truncates, so this rounds halves away from zero, without a branch that the CPU cannot predict.
      output.setInt8(to + 2 + index, scaled + (Number(scaled > 0) - 0.5));
    }
  }
  return new Uint8Array(output.buffer);
}

/** Rounds at each step as llama.cpp's reference quantizer does. */
export function quantizeQ4(values: Float32Array): Uint8Array {
  const blocks = values.length / q4Block.values;
  const half = q4Block.values / 2;
  const output = new Uint8Array(blocks * q4Block.bytes);
  for (let block = 0; block < blocks; block++) {
    const from = block * q4Block.values;
    const to = block * q4Block.bytes;
    let largest = 0;
    let extreme = 0;
    for (let index = 0; index < q4Block.values; index++) {
      const value = values[from + index] ?? 0;
      if (Math.abs(value) > largest) {
        largest = Math.abs(value);
        extreme = value;
      }
    }
    // The levels run from -8 to 7, and the sign of the scale puts the extreme value at -8.
    const scale = extreme / -8;
    const inverse = scale === 0 ? 0 : Math.fround(1 / scale);
    const bits = float16Bits(largest / 8) | (extreme < 0 ? 0 : 0x8000);
    output[to] = bits;
    output[to + 1] = bits >> 8;
    for (let index = 0; index < half; index++) {
      const low = level((values[from + index] ?? 0) * inverse);
      const high = level((values[from + half + index] ?? 0) * inverse);
      output[to + 2 + index] = low | (high << 4);
    }
  }
  return output;
}

function level(scaled: number): number {
  const rounded = Math.fround(Math.fround(scaled) + 8.5) | 0;
  return rounded - (rounded >> 4);
}

const scratch = new DataView(new ArrayBuffer(4));

/** The float16 nearest to a non-negative number, ties to even. Node 20 has no Float16Array. */
function float16Bits(value: number): number {
  scratch.setFloat32(0, value);
  const exponent = Math.min(Math.max((scratch.getUint32(0) >>> 23) - 127, -14), 16);
  const steps = (value * 2 ** 24) / (1 << (exponent + 14));
  const nearest = Math.round(steps);
  const mantissa = nearest - steps === 0.5 ? nearest & ~1 : nearest;
  return Math.min(((exponent + 14) << 10) + mantissa, 0x7c00);
}
