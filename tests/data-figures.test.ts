import { describe, expect, test } from "vitest";
import { isRight } from "../bench/eval/data/grade.js";
import { figuresIn, isAmong, numbersIn } from "../roles/data-interpreter/figures.js";

const unsupported = (answer, output) =>
  figuresIn(answer)
    .filter((figure) => !isAmong(figure, numbersIn(output)))
    .map(({ text }) => text);

describe("a figure in the DataInterpreter's answer", () => {
  test.each([
    ["It is $7,000.00.", "7000"],
    ["It is 7000.", "Total: 7,000.0"],
    ["It is 12.35, or 12.3, or 12, or 12.34.", "12.3456"],
    ["It is 1.234,50 € or 1 234,5 or 1\u202f234.5 or 1'234.5.", "1234.5"],
    ["It is 12,34,567.", "1234567"],
    ["It is 25.3%, or 25 percent.", "0.2531"],
    ["It is 25.3 %, or 0.253.", "25.31%"],
    ["It is 1.2 million, or $1.23M, or 1,235k, or 1,234,568.", "1.234568e+06"],
    ["It is about 8,400, or roughly $8,000.", "8420"],
    ["It fell by 5.2.", "-5.2"],
    ["They are 120 and 240.", "North,120,240"],
    ["On 05.03.2024, or March 5, 2024.", "2024-03-05"],
    ["p = .03", "0.0312"],
    ["1. Q3 is the 2nd\n2) See plot-3f9a-1.png", ""],
  ])("is accepted: %j after %j", (answer, output) => expect(unsupported(answer, output)).toEqual([]));

  test.each([
    ["It is 7,000.", "7420", "7,000"],
    ["It is 7,000.", "0 7", "7,000"],
    ["It is 842.", "8420", "842"],
    ["It is 12.4.", "12.3456", "12.4"],
    ["It is 13.", "12.3456", "13"],
    ["It is 25.", "0.25", "25"],
    ["It is 0.25%.", "25", "0.25%"],
    ["There are 7.", "17 7.9", "7"],
    ["It is about 9,000.", "8420", "9,000"],
    ["It is 5kg.", "5000", "5"],
    ["It is USD500.", "", "500"],
    ["总数是500。", "", "500"],
    ["42.", "", "42"],
  ])("is refused: %j after %j", (answer, output, figure) => expect(unsupported(answer, output)).toEqual([figure]));
});

test("the eval of the DataInterpreter accepts only the right values under the right labels", () => {
  const labels = ["North", "South"];
  const both = {
    labels,
    expected: [
      { label: "North", value: 7000 },
      { label: "South", value: 12.345 },
    ],
  };
  const grades = [
    "North: $7,000, South: 12.3",
    "7000 for North, 12.35 for South",
    "North 12.3, South 7000",
    "North 7000, South 12",
    "North 7000",
  ];
  expect(grades.map((answer) => isRight(answer, both))).toEqual([true, true, false, false, false]);
  expect(isRight("South leads, and North has 7000.", { labels, expected: both.expected.slice(0, 1) })).toBe(false);
});
