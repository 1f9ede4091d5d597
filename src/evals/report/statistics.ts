const z95 = 1.959963984540054;
/** Sums and scores that differ by less than this are equal. */
export const tolerance = 1e-9;
/** The exact test stops at this many steps, which 18 differences never need. */
const maxExactSteps = 300_000;
const draws = 20_000;

export function meanOf(values: readonly number[]): number {
  return values.reduce((sum, value) => sum + value, 0) / values.length;
}

/**
 * A 95% interval for the mean of independent values of 0 or more: Wilson's if each is 0 or 1, and Student's if any is
 * above 1. Otherwise it covers both, since Student's has no width if all are equal, and Wilson's leans too far to 0.5.
 */
export function intervalOf(values: readonly number[]): [number, number] | undefined {
  const [n, mean] = [values.length, meanOf(values)];
  const squares = values.reduce((sum, value) => sum + (value - mean) ** 2, 0);
  const isBinary = values.every((value) => value === 0 || value === 1);
  const student = isBinary || n < 2 ? 0 : t95(n - 1) * Math.sqrt(squares / (n - 1) / n);
  if (values.some((value) => value > 1)) return n < 2 ? undefined : [Math.max(mean - student, 0), mean + student];
  const centre = (n * mean + z95 ** 2 / 2) / (n + z95 ** 2);
  const wilson = (z95 * Math.sqrt(squares + z95 ** 2 / 4)) / (n + z95 ** 2);
  const [low, high] = [Math.min(centre - wilson, mean - student), Math.max(centre + wilson, mean + student)];
  return [low < tolerance ? 0 : low, high > 1 - tolerance ? 1 : high];
}

/** The t for which P(|T| < t) is 0.95. With t = sqrt(df) tan(a), that probability is a finite series in cos(a). */
function t95(df: number): number {
  const coverage = (angle: number): number => {
    const [isOdd, cos] = [df % 2 === 1, Math.cos(angle)];
    let sum = 0;
    for (let power = df % 2, term = isOdd ? cos : 1; power < df; power += 2) {
      sum += term;
      term *= (cos ** 2 * (power + 1)) / (power + 2);
    }
    return isOdd ? ((angle + Math.sin(angle) * sum) * 2) / Math.PI : Math.sin(angle) * sum;
  };
  let [low, high] = [0, Math.PI / 2];
  while (high - low > 1e-13) {
    const middle = (low + high) / 2;
    if (coverage(middle) < 0.95) low = middle;
    else high = middle;
  }
  return Math.sqrt(df) * Math.tan(low);
}

/**
 * The two-sided p-value of a paired permutation test: the chance of a sum this far from 0 if each difference were as
 * likely to have the other sign. For scores of 0 or 1, that is the exact McNemar test.
 */
export function pairedP(differences: readonly number[]): number {
  const sizes = differences.map(Math.abs).filter((size) => size > tolerance);
  const scale = sizes.reduce((max, size) => Math.max(max, size), 0);
  if (scale === 0) return 1;
  const scaled = sizes.map((size) => size / scale);
  const observed = Math.abs(differences.reduce((sum, each) => sum + each, 0)) / scale - 1e-7;
  return exactTail(scaled, observed) ?? sampledTail(scaled, observed);
}

/** From the chance of each possible sum. Undefined if there are too many. */
function exactTail(sizes: readonly number[], observed: number): number | undefined {
  let chances = new Map([[0, { sum: 0, chance: 1 }]]);
  let steps = 0;
  for (const size of sizes) {
    steps += chances.size;
    if (steps > maxExactSteps) return undefined;
    const next: typeof chances = new Map();
    for (const { sum, chance } of chances.values()) {
      // Only the distance from 0 matters, which halves the work.
      for (const distance of [sum + size, Math.abs(sum - size)]) {
        const key = Math.round(distance / tolerance);
        const known = next.get(key);
        if (known) known.chance += chance / 2;
        else next.set(key, { sum: distance, chance: chance / 2 });
      }
    }
    chances = next;
  }
  let tail = 0;
  for (const { sum, chance } of chances.values()) if (sum >= observed) tail += chance;
  return Math.min(tail, 1);
}

/** The signs come from xorshift with a fixed seed, so the same scores always give the same p. */
function sampledTail(sizes: readonly number[], observed: number): number {
  let state = 0x9e3779b9 | 0;
  let hits = 0;
  for (let draw = 0; draw < draws; draw++) {
    let sum = 0;
    for (const size of sizes) {
      state ^= state << 13;
      state ^= state >>> 17;
      state ^= state << 5;
      sum += size * ((state >> 31) | 1);
    }
    if (Math.abs(sum) >= observed) hits++;
  }
  return (hits + 1) / (draws + 1);
}
