import { spawnSync } from "node:child_process";
import { cpSync, readFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { extractCode, Team } from "troupe";
import { DataInterpreter } from "troupe/roles";
import { scriptedModel } from "troupe/testing";
import { beforeEach, describe, expect, test } from "vitest";
import { examplesFor } from "../../roles/data-interpreter/examples.js";
import { checkout } from "../support/cli.js";
import { hasSandbox } from "../support/sandbox.js";
import { write } from "../support/teams.js";

const py = (code) => `\`\`\`python\n${code}\n\`\`\``;
const plan = (...tasks) => ({ tasks: tasks.map((instruction, id) => ({ id, instruction })) });
const idea = "Print the total revenue of each region in sales.csv.";
const load = "import csv\nrows = list(csv.DictReader(open('sales.csv')))";
const printTable = `${load}\nfor at, row in enumerate(rows): print(at, *row.values())`;
const sumUp =
  "totals = {}\nfor row in rows: totals[row['region']] = totals.get(row['region'], 0) + int(row['revenue'])";
const january = "North made 2400, South 1900 and West 2860.";
const totals = "North made 7,000, South 7,060 and West 8,020.";
const small = { model: "tiny-2b" };

function analyst(replies, options = {}, llm = {}, teamOptions = {}) {
  const model = scriptedModel(replies, llm);
  const david = new DataInterpreter(options);
  return { model, david, team: new Team({ config: model.config, storage: "run", ...teamOptions }).hire(david) };
}

describe.skipIf(!hasSandbox)("the DataInterpreter's answer", () => {
  beforeEach(() => cpSync(join(checkout, "examples/sales.csv"), "workspace/sales.csv"));

  test.each([
    ["only the table", `${printTable}\n${sumUp}`],
    ["nothing", `${load}\n${sumUp}`],
  ])("is written with the totals in sight when the cell printed %s", async (_, code) => {
    const { team, model } = analyst([plan("Sum"), py(code), totals]);
    expect((await team.run({ idea })).output).toBe(totals);
    expect(model.calls[2].prompt).toContain("totals = {'North': 7000, 'South': 7060, 'West': 8020}");
    expect(model.calls[2].prompt).not.toContain("rows =");
  });

  test("is not shown a long list that only led to the result", async () => {
    const code = "kept = [(n, 'kept') for n in range(20)]\nleft = [(n, 'left') for n in range(20)]\ncount = len(kept)";
    const { team, model } = analyst([plan("Count"), py(code), "20"]);
    await team.run({ idea });
    expect(model.calls[2].prompt.match(/^\w+ =/gm)).toEqual(["left =", "count ="]);
  });

  test("is sent back when it gives January's rows as the totals", async () => {
    const { team, model } = analyst([plan("Sum"), py(printTable), january, py(`${sumUp}\nprint(totals)`), totals]);
    expect(await team.run({ idea })).toMatchObject({ output: totals, warnings: [] });
    expect(model.calls[3].prompt).toContain("only copies 2400; 1900; 2860 from single rows");
    expect(model.calls[4].prompt).toContain("'West': 8020");
  });

  test("is sent back when it gives some columns of rows as the totals, but not as the medians", async () => {
    const table = String.raw`print("  region  revenue\n0  North  2400\n1  South  1900\n2   West  2860")`;
    const { team } = analyst([plan("Sum"), py(table), january, january], { maxAttempts: 1 });
    await expect(team.run({ idea })).rejects.toThrow("only copies 2400; 1900; 2860");
    const medians = analyst([py(`from statistics import median\n${table}`), january], {}, small, { storage: "again" });
    expect((await medians.team.run({ idea: "The median revenue of each region?" })).output).toBe(january);
  });

  test.each([
    ["Which order has the highest total?", "Order 1042, with 980.50.", "Order 1042"],
    ["How many units were in order 1042?", "It had 17.", "It had 17"],
    ["Which region has the highest total?", "North, with 980.50.", "only copies 980.50"],
    ["How many units went to North?", "It had 17.", "only copies 17"],
  ])("may be a single row only if one is asked for: %s", async (idea, answer, outcome) => {
    write("workspace/sales.csv", "order_id,region,units,total\n1041,North,4,20.25\n1042,North,17,980.50\n");
    const code = "print(1, *open('sales.csv').read().split()[2].split(','))";
    const { team } = analyst([plan("Find"), py(code), answer, answer], { maxAttempts: 1 });
    expect(await team.run({ idea }).then(({ output }) => output, String)).toContain(outcome);
  });

  test("may name a threshold that a correcting cell uses", async () => {
    const answer = "6 months made over 2,000.";
    const count = py("print(sum(int(row['revenue']) > 2000 for row in rows))");
    const { team } = analyst([plan("Count"), py(load), answer, count, answer], { maxAttempts: 1 });
    expect((await team.run({ idea: "How many months were good?" })).output).toBe(answer);
  });

  test("may quote rows when the request is for rows, and figures of the request and the code", async () => {
    const answer = "In 2031, with a limit of 2,500, West made 2860 in January.";
    const { team } = analyst([plan("Show"), py(`${printTable}\nif len(rows) > 2500: print('long')`), answer]);
    expect((await team.run({ idea: "What did West make in January 2031?" })).output).toBe(answer);
  });

  test("fails the run if it never gets better, and a resume with more attempts goes on", async () => {
    const first = analyst([plan("Sum"), py(`${printTable}\n# 9999`), "It is 9,999.", january], { maxAttempts: 1 });
    await expect(first.team.run({ idea })).rejects.toMatchObject({
      code: "INVALID_ANSWER",
      message: expect.stringMatching(/sent back once.*2400.*Raise maxAttempts/),
    });
    expect(first.model.calls[3].prompt).toContain("no code produced 9,999");
    expect(readFileSync("workspace/analysis.ipynb", "utf8")).not.toContain("# Answer");
    const second = analyst([py(sumUp), totals]);
    expect(await second.team.run({ recoverPath: "run" })).toMatchObject({ output: totals, warnings: [] });
  });

  test("gains nothing by printing a figure that it made up", async () => {
    const replies = [plan("Sum"), py(load), "It is 9,999.", py("print('Total: 9999')"), "It is 9999."];
    await expect(analyst(replies, { maxAttempts: 1 }).team.run({ idea })).rejects.toThrow("no code produced 9999");
  });

  test("needs no plan from a small model, which must compute what is sent back", async () => {
    const { team, model, david } = analyst([py("boom"), py(printTable), january, py(sumUp), totals], {}, small);
    expect((await team.run({ idea })).output).toBe(totals);
    expect(david.plan.tasks).toMatchObject([{ instruction: idea, status: "done" }]);
    expect(model.calls[1].temperature).toBe(0.7);
    expect(model.calls[3].prompt).toContain("Task: Compute and print the final figures");
    expect(model.calls[3].prompt).not.toContain("DONE");
  });

  test("is rounded for a small model, which is told what it has copied wrongly", async () => {
    const { team, model } = analyst([py("print(9.958124999999999)"), "It is 10.00.", "It is 9.96."], {}, small);
    expect((await team.run({ idea })).output).toBe("It is 9.96.");
    expect(model.calls[1].prompt).toContain("Output:\n9.958\n");
    expect(model.calls[2].prompt).toContain("no code produced 10.00. The nearest that code did produce: 9.958.");
  });

  test("cannot avoid the check by spelling a figure out", async () => {
    const replies = [py("print('Forty Hill', 7000)"), "Forty Hill made nine thousand.", "Forty Hill made 7000."];
    const { team, model } = analyst(replies, {}, small);
    expect((await team.run({ idea })).output).toBe(replies[2]);
    expect(model.calls[2].prompt).toContain('not in words such as "nine thousand"');
  });

  test("comes from fresh samples when a small model's idea fails, with no new plan", async () => {
    const wrong = py("{}['closed']");
    const { team, model, david } = analyst([wrong, wrong, py("print(9)"), "9"], { maxAttempts: 2 }, small);
    expect((await team.run({ idea })).output).toBe("9");
    const again = { prompt: model.calls[0].prompt, temperature: 0.7 };
    expect([model.calls.slice(1, 3), david.plan.failures.length]).toMatchObject([[again, again], 1]);
  });

  test("comes from a plan if a small model is given maxTasks", async () => {
    const { team, david } = analyst([plan("Count"), py("print(9)"), "9"], { maxTasks: 2 }, small);
    await team.run({ idea });
    expect(david.plan.tasks).toMatchObject([{ instruction: "Count" }]);
  });

  test("skips what is done, unless a person asks for it again", async () => {
    const script = "open('log.txt', 'a').write('x')";
    const replies = [plan("A", "B", "C"), py(script), py(`# Again\n\n${script}`), "DONE", "Written."];
    await analyst(replies).team.run({ idea: "go" });
    expect(readFileSync("workspace/log.txt", "utf8")).toBe("x");

    const answers = ["yes", "redo", "yes"];
    const options = { human: () => answers.shift(), storage: "again" };
    await analyst([py(script), py(script), "Written."], { review: true }, small, options).team.run({ idea: "go" });
    expect([readFileSync("workspace/log.txt", "utf8"), answers]).toEqual(["xxx", []]);
  });

  test.each([
    ["gpt-4o", ["data:image/png;base64,cGxvdA=="]],
    ["text-only", undefined],
  ])("is written with the plots that are still there, if %s sees images", async (name, images) => {
    write("outside.png", "private");
    const code = `import os
for name in "abc": open(name + ".png", "w").write("plot")
os.remove("b.png"); os.remove("c.png"); os.symlink("../outside.png", "c.png")`;
    const { team, model } = analyst([plan("Draw"), py(code), "It rises."], {}, { model: name });
    await team.run({ idea: "go" });
    expect(model.calls[2].messages.at(-1).images).toEqual(images);
  });

  test("is sent back when it gives a printed column as the totals", async () => {
    const column = String.raw`print("0    2400\n1    1900\n2    2860\nName: revenue, dtype: int64")`;
    const { team } = analyst([plan("Sum"), py(column), january, january], { maxAttempts: 1 });
    await expect(team.run({ idea })).rejects.toThrow("only copies 2400; 1900; 2860");
  });
});

// The tests of real parts install this one.
const withPandas = process.env.TROUPE_DATA_PYTHON ?? join(homedir(), ".cache/troupe-ci/python/bin/python");

describe.skipIf(!hasSandbox).each([
  ["python3", "rows"],
  [withPandas, "df"],
])("the tables of the DataInterpreter, with %s", (python, name) => {
  const isFrame = name === "df";
  // Only a Python that is known to have pandas, or known not to, shows which way was tested.
  const hasPandas = spawnSync(python, ["-c", "import pandas"]).status === 0;
  const it = test.skipIf(hasPandas !== isFrame);
  const config = { sandbox: { python } };
  const notebook = () => JSON.parse(readFileSync("workspace/analysis.ipynb", "utf8")).cells;

  it("are loaded for a small model as people save them", async () => {
    const files = {
      de: "\ufeffVerbrauch, 2024;;\r\n\r\nTag;Ort;kWh\r\n01.02.2024;Ulm ;1.001,5\r\n;;\r\n13.02.2024;Köln;-\r\nSumme;;1.001,5\r\n",
      class: 'day, zip ,price,area,paid\n12/31/2024, 01234,"$1,200.50",NA,TRUE\n1/2/2025, 99999,,EU,false\n',
      trailing: "id\tn\n1\t2,500\t\n2\tunknown\t\n",
      single: "n\n1\n2\n",
      ledger: 'no,sum\n1,"($1,200.50)"\n2,−3\n3,#DIV/0!\nTotal,9\n',
    };
    for (const [file, text] of Object.entries(files)) write(`workspace/${file}.csv`, text);
    const rows = isFrame ? "table.astype(object).where(table.notna(), None).to_dict('records')" : "table";
    const code = `import json\nprint(json.dumps([${rows} for table in (de, table_class, trailing, single, ledger)], default=lambda day: str(day.date())))`;
    const { team, model } = analyst([py(code), "Done."], {}, small);
    await team.run({ idea: "Show them", config });
    const [, heading, loading, , shown] = notebook();
    expect([heading.source, loading.outputs]).toEqual(["## Load the data", []]);
    expect(JSON.parse(shown.outputs[0].text)).toEqual([
      [
        { Tag: "2024-02-01", Ort: "Ulm", kWh: 1001.5 },
        { Tag: "2024-02-13", Ort: "Köln", kWh: null },
      ],
      [
        { day: "2024-12-31", zip: "01234", price: 1200.5, area: "NA", paid: true },
        { day: "2025-01-02", zip: "99999", price: null, area: "EU", paid: false },
      ],
      [
        { id: 1, n: 2500 },
        { id: 2, n: null },
      ],
      [{ n: 1 }, { n: 2 }],
      [
        { no: 1, sum: -1200.5 },
        { no: 2, sum: -3 },
        { no: 3, sum: null },
      ],
    ]);
    expect(model.calls[0].prompt).toMatch(
      /de.csv is already loaded as .* de:\n {2}"Tag": (datetime|text in the form "YYYY-MM-DD")/,
    );
    expect(model.calls[0].prompt).not.toContain("Verbrauch");
  });

  it("are loaded again after a failed try, and not read again in another way", async () => {
    write("workspace/a.csv", "k;n\nx;1,5\nx;2\n");
    const sum = isFrame ? "print(pd.read_csv('a.csv', sep=';')['n'].sum())" : "print(sum(r['n'] for r in rows))";
    const { team } = analyst([py(`${name} = ${name}[:1]\n1 / 0`), py(sum), "It is 3.5."], {}, small);
    expect((await team.run({ idea: "The total of n?", config })).output).toBe("It is 3.5.");
  });

  test.runIf(isFrame && hasPandas)("are whole again for a later cell that reads the file", async () => {
    write("workspace/a.csv", "k;n\nx;1,5\ny;2\n");
    const sum = "print(pd.read_csv('a.csv')['n'].sum())";
    const { team } = analyst([py("df = df[:1]"), "It is 77.", py(sum), "It is 3.5."], {}, small);
    expect((await team.run({ idea: "The total of n?", config })).output).toBe("It is 3.5.");
  });

  test.runIf(isFrame && hasPandas).each([
    ["loans", "book_id", "crime 7"],
    ["books", "id", "crime 7"],
    ["loans", "isbn", "not joined"],
  ])("are joined with no model call for code that only uses %s, if %s is a key", async (table, key, output) => {
    write("workspace/loans.csv", "id,book_id,fine\n1,3,2\n2,1,4\n3,3,5\n4,2,1\n");
    write("workspace/books.csv", `${key},genre\n1,poetry\n2,poetry\n3,crime\n`);
    const code = `# Fines of books\nfines = ${table}.groupby("genre")["fine"].sum()\nprint(fines.idxmax(), fines.max())`;
    const retry = key === "isbn" ? [py("print('not joined')")] : [];
    const { team, model } = analyst([py(code), ...retry, "Done."], {}, small);
    await team.run({ idea: "Which genre has the most fines?", config });
    expect(model.calls.at(-1).prompt).toContain(`Output:\n${output}\n`);
  });

  it("are described with what the request needs, and their rows are still no totals", async () => {
    write("workspace/a.csv", "lot;crop;kg\n1;pears;20,5\n2;plums;\n3;pears;31,5\n4;plums;44,5\n");
    const row = isFrame ? "print(df.head(1))" : "print(*rows[0].values())";
    const top = analyst([py(row), "20.5", py(row.replace("print(", "print( ")), "20.5"], { maxAttempts: 1 }, small);
    const idea = "Which crop has the highest total, and is it Pears?";
    await expect(top.team.run({ idea, config })).rejects.toThrow("only copies 20.5");
    const gaps = isFrame ? "" : ", some missing";
    expect(top.model.calls[0].prompt).toContain(
      `"lot": numbers, the id of the row\n  "crop": text, such as "pears"\n  "kg": numbers${gaps}\n`,
    );
    expect(top.model.calls[0].prompt).toMatch(/is it Pears\?\nEach crop has many rows, so group by crop first\.$/);

    const count = analyst([py("print(1)"), "1"], {}, small, { storage: "again" });
    await count.team.run({ idea: "How many lots have no weight?", config });
    expect(count.model.calls[0].prompt).toContain('"crop": one of "pears", "plums"\n  "kg": numbers, some missing');
  });

  it("have examples that run", async () => {
    write("workspace/sales.csv", "day,item,shop,sold,price\n2024-01-05,tea,A,6,2.5\n2024-02-05,tea,B,3,\n");
    write("workspace/shops.csv", "shop,city\nA,Oslo\nB,Rome\n");
    const tables = [{ isFrame, columns: [{ name: "day", use: "date", hasGaps: true }] }, { columns: [] }];
    const replies = ["How much?", "How many are missing?", "The largest one?", "The best month?"]
      .flatMap((request) => examplesFor(request, tables))
      .filter(({ role }) => role === "assistant")
      .map(({ content }) => extractCode(content, "python"));
    const { team } = analyst([py([...new Set(replies)].join("\n")), "Done."], {}, small);
    await team.run({ idea: "Look at sales.csv", config });
    expect(notebook()[4].outputs[0].text.trim().split("\n")).toEqual([
      "Sold in Oslo: 6",
      "Mean price: {'tea': 2.5}",
      "Percentage: 50.0",
      "Missing: 1",
      "Mean of the others: 2.5",
      expect.stringMatching(/^Largest sale: 2024-01-05.* with 6$/),
      "Top item: tea with 9",
      `Best month: ${isFrame ? "January 2024" : "2024-01"} with 6`,
    ]);
  });
});

describe.skipIf(!hasSandbox)("a model that loads the tables itself", () => {
  test("is a large one, which is told how, and what the columns hold", async () => {
    write("workspace/de.csv", "Ort;kWh\nUlm;1,5\nUlm;\nKöln;2\n");
    write("workspace/other.csv", "a,b\n1,2\n");
    const { team, model } = analyst([plan("Sum"), py("print(1)"), "1"]);
    await team.run({ idea: "Sum de.csv" });
    const { prompt } = model.calls[1];
    expect(prompt).toMatch(/To load the data:.*(sep|delimiter)=";"/s);
    expect(prompt).toContain('"Ort": one of "Ulm", "Köln"\n  "kWh": numbers, some missing');
    expect(prompt).not.toMatch(/"other.csv"|already loaded|Task: /);
  });

  test("is a small one, if loading fails", async () => {
    write("workspace/a.csv", `day\n${"2024-01-01\n".repeat(20_000)}soon\n`);
    const { team, model } = analyst([py("print(1)"), "1"], {}, small);
    await team.run({ idea: "Count a.csv" });
    expect(model.calls[0].prompt).toContain("- a.csv\n    day");
    expect(model.calls[0].prompt).not.toContain("already loaded");
  });
});
