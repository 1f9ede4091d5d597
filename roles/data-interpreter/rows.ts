import { z } from "zod";
import type { ActionContext } from "../../src/index.js";
import { reader, runReader } from "./reader.js";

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

def column_rows(lines, header, rows):
    """The lines of one column, which pandas prints with its name below it."""
    for end, line in enumerate(lines):
        name = re.match(r"Name: (.+?), (?:Length|dtype): ", line)
        if name and name[1] in header:
            cells = (re.fullmatch(r"(\d{1,9}) +(.*)|[. ]+", each) for each in reversed(lines[:end]))
            for back, cell in enumerate(itertools.takewhile(bool, cells), 1):
                position = int(cell[1] or len(rows))
                if position < len(rows) and words(cell[2], ()) == words(rows[position][header.index(name[1])], ()):
                    yield end - back, rows[position]

found = [{"lines": [], "isWhole": False} for _ in given["texts"]]
for path in given["paths"]:
    separator, _, header, rows = read(path)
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
            copies.update(column_rows(lines, header, rows))
        if not are_wanted:
            result["lines"] += [at for at, row in copies.items() if not is_looked_up(row, rows)]
print(json.dumps(found))
`;

const rowsSchema = z.array(z.object({ lines: z.array(z.int()), isWhole: z.boolean() }));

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
  return paths.length === 0 ? [] : rowsSchema.parse(await runReader(ctx, findRows, { texts, paths, ...options }));
}
