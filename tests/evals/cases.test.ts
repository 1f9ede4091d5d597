import { stringify } from "csv-stringify/sync";
import fc from "fast-check";
import { expect, test } from "vitest";
import { readCases } from "../../src/evals/cases/read.js";
import { write } from "../support/teams.js";

const read = (name, content) => readCases(write(name, content));
const clean = [
  { id: "01", input: "Café, or\ntea?", expected: "007", metadata: {} },
  { id: "2", input: 'A 5" nail', expected: "1.10", metadata: {} },
];
const csv = 'id,input,expected\n01,"Café, or\ntea?",007\n2,"A 5"" nail",1.10\n';
const yaml = '- id: 01\n  input: "Café, or\\ntea?"\n  expected: 007\n- id: 2\n  input: A 5" nail\n  expected: 1.10\n';

test.each([
  ["a.csv", csv],
  ["a.CSV", `\uFEFF${csv.replaceAll("\n", "\r\n")}`],
  ["a.csv", 'sep=;\nID; Input ;EXPECTED;\n01; "Café, or\ntea?";007;\n;;;\n\n2;A 5" nail;1.10 ;'],
  ["a.csv", `Input,,\nMy "cases, of May\n\n${csv}id,input,expected\n`],
  ["a.tsv", '\tid\tinput\texpected\n\t01\t"Café, or\ntea?"\t007\n\t2\tA 5" nail\t1.10\n'],
  ["a.yaml", yaml],
  ["a.yml", `cases:\n${yaml.replace("input", "Input")}`.replaceAll("\n", "\r")],
  ["a.jsonl", `\n${clean.map((each) => JSON.stringify(each)).join("\r\n\r\n")}`],
  ["a.json", JSON.stringify(clean, null, 2)],
])("the same cases are read from %s: %#", (name, content) => {
  expect(read(name, content)).toEqual(clean);
});

test("a table with one column keeps its commas, and ids stay when a row is inserted", () => {
  const before = read("a.csv", "input\nOne, two; three\nSame\nSame\n");
  expect(before.map(({ input }) => input)).toEqual(["One, two; three", "Same", "Same"]);
  expect(new Set(before.map(({ id }) => id)).size).toBe(3);
  expect(read("a.csv", "input\nNew\nOne, two; three\nSame\nSame\n").slice(1)).toEqual(before);
});

test.each([",", ";", "\t"])("an empty cell keeps its place between %j", (separator) => {
  const lines = ["note,expected,input", ",,q"].map((line) => line.replaceAll(",", separator));
  expect(read("a.csv", lines.join("\n"))).toMatchObject([{ input: "q", metadata: { note: "" } }]);
});

test("other fields are metadata, and no number loses a digit", () => {
  expect(read("a.csv", 'input,context,Topic\nq,A passage,x\nr,"{""user"":1}",\n')).toMatchObject([
    { metadata: { context: "A passage", Topic: "x" } },
    { context: { user: 1 } },
  ]);
  expect(
    read("a.yaml", "- { input: 42, expected: { n: 3, zip: 02134, ok: true } }\n- { input: q, expected: true }"),
  ).toMatchObject([{ input: "42", expected: { n: 3, zip: "02134", ok: true } }, { expected: "true" }]);
  expect(read("a.jsonl", '{"input":"q","expected":12345678901234567891}')[0].expected).toBe("12345678901234567891");
});

test.each([
  ["a.csv", Buffer.from("input\ncafé", "latin1"), /not UTF-8.*CSV UTF-8/],
  ["a.csv", Buffer.from("\uFEFFinput\nq", "utf16le"), /not UTF-8/],
  ["a.csv", "question,answer\nq,a", /no column is named "input".*question,answer/],
  ["a.csv", 'input,expected\n"q\nq",a\nOne, two,a', /line 4: this row has a cell under no title/],
  ["a.csv", "input,expected\nq,a\nMade in May", /line 3: this row has 1 of the 2 cells/],
  ["a.csv", 'input,expected\n"q,a\nr,b', /line 2: a double quote is out of place/],
  ["a.csv", 'input,expected\n"q,a\nsay "hi" now,b', /line 2: a double quote is out of place/],
  ["a.csv", "input,Input\nq,r", /two columns/],
  ["a.csv", "id,input\na,q\n\na,r", /line 4: the id "a" is also that of line 2/],
  ["a.csv", "id,input\na,q\n,r", /line 3: this case has no id/],
  ["a.csv", "id,input\na,", /line 2: this case has no input/],
  ["a.csv", "input,expcted\nq,a", /Did you mean "expected"/],
  ["a.csv", "input\n", /no cases/],
  ["a.yaml", "- input: q\n- input: a: b", /line 2: this is not valid YAML/],
  ["a.yaml", "- input: q\n\u00a0 expected: a", /line 2: .*non-breaking/],
  ["a.yaml", "- id: a # fine\n  input: Refund order #1057", /line 2: a text is cut off at "#"/],
  ["a.yaml", "- input: q\n  expected: #fff\n", /line 2: a text is cut off at "#"/],
  ["a.yaml", "- input: q\n  #expected: a\n- input: r\n#off\n- id: b", /line 5: this case has no input/],
  ["a.yaml", "input: q", /expected a list/],
  ["a.jsonl", '{"input":"q"}\n{"input":"r"},', /line 2: this is not valid JSON/],
  ["a.xlsx", "PK", /Save a spreadsheet as CSV/],
])("%s is refused with the cause: %#", (name, content, message) => {
  expect(() => read(name, content)).toThrow(message);
});

test("any table that a spreadsheet writes is read back", () => {
  const cell = fc
    .string({ unit: fc.constantFrom(...'a0 ,;"\n\t|é'), maxLength: 8 })
    .map((text) => text.trim())
    .filter(Boolean);
  const table = fc.array(fc.record({ input: cell, expected: cell }), { minLength: 1, maxLength: 4 });
  fc.assert(
    fc.property(table, fc.constantFrom(",", ";", "\t"), (rows, delimiter) => {
      expect(read("a.csv", stringify(rows, { header: true, delimiter }))).toMatchObject(rows);
    }),
    { seed: 1, numRuns: 60 },
  );
});
