import { describe, expect, test } from "vitest";
import { isRight } from "../../bench/eval/data/grade.js";
import { objectionTo } from "../../roles/data-interpreter/evidence.js";
import { figuresIn, isAmong, numbersIn } from "../../roles/data-interpreter/figures.js";

const unsupported = (answer, output) =>
  figuresIn(answer, output)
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
    ["It is 37.5%.", "37.5"],
    ["It is 0.25%.", "rate (%) 0.25"],
    ["It is $5 million.", "revenue_millions 5"],
    ["It is 5m long.", "5"],
    ["On March 15 120 units were sold.", "2024-03-15 120"],
    ["It is $1{,}234.5$, or $1\\,234.5$, or $25.3\\%$.", "1234.5 0.253"],
    ["It is significant (p < 0.05).", "0.0003"],
    ["The p-value of 0.0003 is less than the usual 0.05.", "0.0003"],
    ["p > .05", "0.4"],
    ["They are 37.5% and 62.5%, and add up to 100%.", "37.5 62.5"],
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
    ["42. That is the total.", "", "42"],
    ["It is Rs9000.", "", "9000"],
    ["It is JPY777.", "", "777"],
    ["It is $5 million.", "5", "5 million"],
    ["It is 0.25%.", "rate 0.25", "0.25%"],
    ["It is 234.", "total 1,234", "234"],
    ["p < 0.05", "0.4", "0.05"],
    ["p > 0.05", "0.0003", "0.05"],
  ])("is refused: %j after %j", (answer, output, figure) => expect(unsupported(answer, output)).toEqual([figure]));
});

describe("the objection to an answer", () => {
  const reasonFor = (answer, { code = "", computed = [37.5], request = "Total sales by region?", barred = "" }) =>
    objectionTo(
      answer,
      request,
      { values: [], words: [], computed, copied: [120, 240, 310], cells: [{ code, output: "" }] },
      { given: [], background: "", barred: figuresIn(barred) },
    )?.reason;
  const onlyCopies = "it only copies 120; 240; 310 from single rows of the data";

  test.each([
    ["The 3 regions: 120, 240, 310.", { computed: [3] }, onlyCopies],
    ["In 2024: 120, 240, 310.", { computed: [2024] }, onlyCopies],
    ["Growth was 2%.", { code: "round(x, 2)" }, "no code produced 2%"],
    ["It is 2 million.", { code: "round(x, 2)" }, "no code produced 2 million"],
    ["It is 100%.", { code: "x.sum(axis=1)*100" }, "no code produced 100%"],
    ["It is 9999.", { code: "total = 9999\nprint(total)", computed: [9999], barred: "9999" }, "no code produced 9999"],
  ])("is raised: %j with %j", (answer, options, reason) => expect(reasonFor(answer, options)).toBe(reason));

  test.each([
    ["It is 670 (120 + 240 + 310).", { computed: [670] }],
    ["There are 3: 120, 240 and 310.", { computed: [3], request: "How many are large?" }],
    ["It is 0.25%.", { code: "print(x * 100)", computed: [0.25] }],
    ["It is 5 million.", { code: "print(x / 1_000_000)", computed: [5] }],
    ["37.5% are above 5%, or 2 million.", { code: "df[(df.gain > 5) | (df.sales > 2_000_000)]" }],
    ["The top 10% have 37.5.", { code: "share = 0.1" }],
    ["37.5 took over 365 days.", { code: "limit = 365\nprint((df.days > limit).mean())", barred: "365" }],
    ["It is 37.5 in 2024.", { code: "df[df.day >= '2024-01-01']", barred: "2024" }],
  ])("is not raised: %j with %j", (answer, options) => expect(reasonFor(answer, options)).toBeUndefined());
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
