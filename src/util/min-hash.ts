/** A MinHash of a text: the smallest hash in each bucket, of all its stretches of 32 characters. */
export type Sketch = readonly number[];

const bucketCount = 32;
const empty = 2 ** 30 - 1;

export function sketchOf(text: string): Sketch {
  const sketch: number[] = Array(bucketCount).fill(empty);
  let rolling = 0;
  for (let at = 0; at < text.length; at++) {
    // Each shift drops a bit, so a character has no effect 32 places later.
    rolling = ((rolling << 1) + Math.imul(text.charCodeAt(at), 0x9e3779b1)) | 0;
    const hash = Math.imul(rolling ^ (rolling >>> 15), 0x85ebca6b) >>> 2;
    const bucket = hash % bucketCount;
    if (hash < (sketch[bucket] as number)) sketch[bucket] = hash;
  }
  return sketch;
}

/** False if one text is so much shorter that it would fill less than one bucket of the other's sketch. */
export function canBeSimilar(length: number, otherLength: number): boolean {
  return Math.min(length, otherLength) * bucketCount >= Math.max(length, otherLength);
}

/** From 0 for texts with nothing in common, to 32 for nearly equal ones. */
export function similarity(a: Sketch, b: Sketch): number {
  let count = 0;
  for (let bucket = 0; bucket < bucketCount; bucket++) if (a[bucket] === b[bucket]) count++;
  return count;
}
