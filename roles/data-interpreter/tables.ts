import { z } from "zod";
import { type ActionContext, TroupeError } from "../../src/index.js";

/** Both programs read a table in the same way. Neither needs more than the standard library. */
const reader = String.raw`
import sys
sys.path.pop(0)
import csv, importlib.util, itertools, json, re
given = json.load(sys.stdin)

def read(path):
    try:
        with open(path, encoding="utf-8-sig", newline="") as file:
            first = file.readline(100_000)
            separator = max(",;\t|", key=lambda each: len(next(csv.reader([first], delimiter=each), [])))
            file.seek(0)
            header, *rows = itertools.islice(filter(None, csv.reader(file, delimiter=separator)), 20_000)
        return (separator, header, rows) if "\0" not in first else (",", [], [])
    except (OSError, ValueError, csv.Error):
        return ",", [], []
`;

const describe = String.raw`${reader}
quoted = lambda value: json.dumps(value, ensure_ascii=False)
usual_gaps, other_gaps = {"", "NA", "N/A", "n/a", "NaN", "nan", "null", "NULL"}, {"-", "?", "--"}

def column(name, cells, separator, options):
    values = [value for value in dict.fromkeys(cells) if value.strip() not in usual_gaps | other_gaps]
    are = lambda pattern: values and all(re.fullmatch(pattern, value.strip()) for value in values)
    gaps = ", some missing" if set(cells) - set(values) else ""
    if separator != "," and are(r"-?\d+(,\d+)?") and not are(r"-?\d+|-?\d{1,3},\d{3}"):
        options["decimal"] = ","
    elif are(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?"):
        pass
    elif separator == "," and are(r"-?\d{1,3}(,\d{3})*(\.\d+)?"):
        options["thousands"] = ","
    elif are(r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d(:\d\d)?)?"):
        options.setdefault("parse_dates", []).append(name)
        return "dates" + gaps
    elif are(r"\d\d?[./-]\d\d?[./-]\d{4}"):
        day_first, month_first = (any(int(re.findall(r"\d+", value)[at]) > 12 for value in values) for at in (0, 1))
        if day_first == month_first or options.setdefault("dayfirst", day_first) != day_first:
            return "dates as text" + gaps
        options.setdefault("parse_dates", []).append(name)
        return ("dates, day first" if day_first else "dates, month first") + gaps
    elif are(r"-?[$€£¥] ?[\d.,]+|-?[\d.,]+ ?[$€£¥%]"):
        return "text: remove the symbols to get numbers" + gaps
    else:
        few = 0 < len(values) <= 8 and len(values) < len(cells) and max(map(len, values)) <= 30
        return ("one of " + ", ".join(map(quoted, values)) if few else "text") + gaps
    for mark in sorted(other_gaps & set(cells) - set(options.get("na_values", []))):
        options.setdefault("na_values", []).append(mark)
    return "numbers" + gaps

tables = []
for path in given:
    separator, header, rows = read(path)
    # Of a file that is not a regular table, the first lines say more.
    if not rows or any(len(row) > len(header) for row in rows) or max(map(len, header)) > 100:
        continue
    options = {} if separator == "," else {"sep": separator}
    lines = [
        f"  {quoted(name)}: {column(name, [row[at] if at < len(row) else '' for row in rows], separator, options)}"
        for at, name in enumerate(header[:200])
    ]
    arguments = [quoted(path)] + [f"{key}={value if type(value) is bool else quoted(value)}" for key, value in options.items()]
    how = f"pd.read_csv({', '.join(arguments)})" if importlib.util.find_spec("pandas") else f"csv.DictReader(open({quoted(path)}, encoding='utf-8-sig'), delimiter={quoted(separator)})"
    more = [f"  and {len(header) - 30} more"] if len(header) > 30 else []
    tables.append({"path": path, "description": "\n".join([f"Read {path} with {how}. Its columns:", *lines[:30], *more])})
print(json.dumps(tables))
`;

const findRows = String.raw`${reader}
def words(text, header):
    found = [word for word in re.findall(r"\d+(?:[.,]\d+)?|[^\W\d]+", text) if word not in header]
    return tuple(float(word.replace(",", ".")) if word[0].isdecimal() else word for word in found)

request = " " + " ".join(re.findall(r"\w+", given["request"].lower())) + " "
nouns = lambda text: {word.rstrip("s") for word in re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).lower())}

def asks_for_rows(path, header, rows):
    """In "Which order has the highest total?" a row is the answer, if each order has one row."""
    subject = re.search(r" (?:which|what(?! (?:is|was|are|were|s) )|each|per|by|top \d+|highest|lowest|largest|smallest) (\w+)| (\w+) with the ", request)
    noun = subject and (subject[1] or subject[2]).rstrip("s")
    columns = [at for at, name in enumerate(header) if noun in nouns(name)]
    if not columns:
        return noun in nouns(path)
    return noun in ("total", "count") or any(len({row[at] for row in rows}) == len(rows) for at in columns)

def is_looked_up(row, rows):
    """Whether the request names values that no other row has, as in "order 1042"."""
    named = [at for at, cell in enumerate(row) if " " + " ".join(re.findall(r"\w+", cell.lower())) + " " in request]
    return named and not any(other is not row and all(other[at] == row[at] for at in named) for other in rows)

def partial_rows(lines, header, rows, names):
    """The lines under a heading of some columns that hold just what the row with their index holds."""
    name = "|".join(map(re.escape, sorted(filter(None, header), key=len, reverse=True)))
    columns = []
    for at, line in enumerate(lines):
        if line.strip() and not re.sub(name, "", line).strip():
            columns, first = [header.index(each) for each in re.findall(name, line)], at + 1
        elif columns:
            index, rest = re.match(r"(?:(\d{1,9}) )?(.*)", line).groups()
            for position, text in (int(index or len(rows)), rest), (at - first, line):
                if position < len(rows) and words(text, names) == words(" ".join(rows[position][each] for each in columns), names):
                    yield at, rows[position]

found = [{"lines": [], "isWhole": False} for _ in given["texts"]]
for path in given["paths"]:
    separator, header, rows = read(path)
    # With two columns, a row looks just like a group and its total.
    if len(header) < 3 or not any(header):
        continue
    rows = [(row + [""] * len(header))[: len(header)] for row in rows]
    names = {"NaN", "NaT", *re.findall(r"[^\W\d]+", " ".join(header))}
    known = {words(" ".join(row), names): row for row in rows}
    known.pop((), None)
    are_wanted = asks_for_rows(path, header, rows)
    for text, result in zip(given["texts"], found):
        lines, copies = text.split("\n"), {}
        for at, line in enumerate(lines):
            printed = words(line, names)
            # pandas puts an index in front.
            for key in known.keys() & {printed, printed[1:], words(line.replace(separator, " "), names)}:
                copies[at] = known[key]
        result["isWhole"] |= len(copies) == len(rows) > 1
        if given["inPart"]:
            copies.update(partial_rows(lines, header, rows, names))
        if not are_wanted:
            result["lines"] += [at for at, row in copies.items() if not is_looked_up(row, rows)]
print(json.dumps(found))
`;

const tablesSchema = z.array(z.object({ path: z.string(), description: z.string() }));
const rowsSchema = z.array(z.object({ lines: z.array(z.int()), isWhole: z.boolean() }));
const mostTables = 5;

/** How to load each CSV file of the survey, and what its columns hold. Three lines show neither gaps nor spellings. */
export async function describeTables(ctx: ActionContext, listing: string): Promise<z.infer<typeof tablesSchema>> {
  const paths = [...listing.matchAll(/^- (.+\.[ct]sv)$/gim)].map(([, path]) => path).slice(0, mostTables);
  return paths.length === 0 ? [] : tablesSchema.parse(await run(ctx, describe, paths));
}

/**
 * For each text, the lines that are only a row of one of these files, and whether they are all of its rows.
 * Rows that the request asks for are results, and are not listed. `inPart` also finds rows with only some columns.
 */
export async function rowsIn(
  ctx: ActionContext,
  texts: readonly string[],
  paths: readonly string[],
  options: { request: string; inPart: boolean },
): Promise<z.infer<typeof rowsSchema>> {
  return paths.length === 0 ? [] : rowsSchema.parse(await run(ctx, findRows, { texts, paths, ...options }));
}

async function run(ctx: ActionContext, code: string, input: unknown): Promise<unknown> {
  const { exitCode, stdout, stderr, stoppedBy } = await ctx.exec({
    language: "python",
    code,
    input: JSON.stringify(input),
    maxOutput: 1_000_000,
  });
  if (exitCode === 0) return JSON.parse(stdout);
  // A table too large for the sandbox's limits can still be analyzed, in parts.
  if (stoppedBy || stderr.includes("MemoryError")) return [];
  throw new TroupeError("ACTION_FAILED", `The CSV files in the workspace could not be read: ${stderr.trim()}`);
}
