import { expect, test } from "vitest";
import { intervalOf, meanOf, pairedP } from "../../src/evals/report/statistics.js";

const times = (count, value) => Array(count).fill(value);
const close = (values) => values.map((value) => expect.closeTo(value, 7));

// The expected values are SciPy's: binomtest, its Wilson interval, t.interval and permutation_test.
test.each([
  [times(10, 0), [0, 0.2775328]],
  [times(10, 1), [0.7224672, 1]],
  [
    [...times(7, 1), ...times(5, 0)],
    [0.31951131, 0.80673969],
  ],
  [[1], [0.20654931, 1]],
  [
    [2, 4],
    [0, 15.70620474],
  ],
  [
    [3, 5, 10],
    [0, 14.9566859],
  ],
  [
    [2, 3, 5, 7, 11, 13],
    [2.21502156, 11.45164511],
  ],
  [
    [2, 3, 5, 7, 11, 13, 17],
    [3.14430704, 13.42712153],
  ],
])("the interval of %j", (values, interval) => {
  expect(intervalOf(values)).toEqual(close(interval));
});

test.each([0.2, 1, 5, 30])("the interval of repeated cases covers the true mean, for a skew of %d", (skew) => {
  let seed = 1;
  const random = () => {
    seed = (seed * 48271) % 2147483647;
    return seed / 2147483647;
  };
  const meanOfFive = (chance) => meanOf(times(5, chance).map(() => Number(random() < chance)));
  const covering = times(500).filter(() => {
    const [low, high] = intervalOf(times(12).map(() => meanOfFive(random() ** (1 / skew))));
    return low <= skew / (skew + 1) && skew / (skew + 1) <= high;
  });
  expect(covering.length / 500).toBeGreaterThan(0.93);
});

test.each([
  [[0, 0], 1],
  [times(5, 1), 0.0625],
  [[...times(6, -1), 0], 0.03125],
  [[...times(8, 1), -1], 0.0390625],
  [[...times(3, 1), ...times(3, -1)], 1],
  [[...times(540, 1), ...times(460, -1)], 0.01244415],
  [[0.5, 0.25, -0.1, 0.3, 0, 0.7, 0.2], 0.0625],
  [[1, 2, -1, 3, 1, 1, 0, 2].map((thirds) => thirds / 3), 0.078125],
])("the paired test is exact: %#", (differences, p) => {
  expect(pairedP(differences)).toBeCloseTo(p, 7);
});

test("the paired test samples where there are too many sums", () => {
  expect(pairedP(times(40).map((_, at) => Math.sin(at + 1) + 0.25))).toBeCloseTo(0.0138, 2);
});
