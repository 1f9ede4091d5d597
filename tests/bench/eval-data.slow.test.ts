import { describe, expect, test } from "vitest";
import { isRight } from "../../bench/eval/data/grade.js";
import { practice } from "../../bench/eval/data/practice.js";
import { scored } from "../../bench/eval/data/scored.js";

const written = (value) => value.toLocaleString("en-US", { maximumFractionDigits: 2 });
const stating = (values) => values.map(({ label = "It", value }) => `${label} has ${written(value)}.`).join(" ");

test("the ten scored questions share no file or column with the ten for practice", () => {
  const namesIn = (questions) =>
    questions.flatMap(({ name, files }) => [
      name,
      ...Object.entries(files).flatMap(([file, text]) => [file, ...text.split("\n")[0].match(/\w+/g)]),
    ]);
  expect([scored.length, practice.length]).toEqual([10, 10]);
  expect(namesIn(scored).filter((name) => namesIn(practice).includes(name))).toEqual([]);
});

describe.each(scored)("$name", (question) => {
  const { text, files, expected, labels = [], mistakes = [] } = question;
  const passes = (answer) => isRight(answer, question);
  const [rest, last] = [expected.slice(0, -1), expected.at(-1)];

  test("passes on its answer, and not on the question or the files", () => {
    expect(passes(`${text} ${stating(expected)}`)).toBe(true);
    const previews = Object.values(files).map((file) => file.split("\n", 6).join("\n").replaceAll(",", " "));
    expect([text, ...previews].filter(passes)).toEqual([]);
  });

  test("fails on a near miss, a likely mistake or another label, also beside the right value", () => {
    const near = [-1, 0.2, 1].map((by) => ({ ...last, value: last.value + by }));
    const others = [
      ...mistakes.map((value) => ({ value })),
      ...labels.filter((label) => label !== last.label).map((label) => ({ ...last, label })),
    ];
    const hedges = rest.some(({ label }) => label)
      ? []
      : others.flatMap((one) => [
          [one, last],
          [last, one, one],
        ]);
    const answers = [[], ...[...near, ...others].map((one) => [one]), ...hedges];
    expect(answers.map((values) => stating([...rest, ...values])).filter(passes)).toEqual([]);
  });
});
