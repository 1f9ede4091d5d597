import { z } from "zod";
import type { ActionContext } from "../../src/index.js";
import { columns } from "./columns.js";
import { loaders } from "./loaders.js";
import { reader, runReader } from "./reader.js";

const describe = String.raw`${reader}${columns}${loaders}
def table_in(path):
    separator, skipped, header, rows = read(path)
    # Of a file that is not a regular table, the first lines say more.
    if not rows or not header or len(header) > 200 or any(any(row[len(header) :]) for row in rows) or max(map(len, header)) > 100:
        return None
    it = types.SimpleNamespace(path=path, separator=separator, skipped=skipped, is_complete=len(records(path, separator, 20_000)) < 20_000)
    it.has_trailing_separators = any(len(row) > len(header) for row in rows)
    with open(path, encoding="utf-8-sig", errors="replace") as file:
        it.is_spaced = bool(re.search(f"(?m)(^|[{separator}]) ", file.read(1_000_000)))
    is_total = lambda row: re.fullmatch(r"(?i)(grand )?totals?:?|sum|summe|gesamt", next(filter(None, row)).strip())
    it.has_total = it.is_complete and len(rows) > 2 and is_total(rows[-1]) and not any(map(is_total, rows[:-1]))
    rows = rows[:-1] if it.has_total else rows
    names = []
    for at, name in enumerate(map(str.strip, header), 1):
        names.append(name if name and name not in names else f"{name or 'column'}_{at}")
    it.is_renamed = names != header
    cells = [[row[at] if at < len(row) else "" for row in rows] for at in range(len(names))]
    # "1,250" alone could be either, so the other columns and the separator decide.
    marks = {(are(with_comma, values), are(with_point, values)) for values in map(filled, cells)}
    has_commas = (True, False) in marks or separator == ";" and (False, True) not in marks and any("," in cell for each in cells for cell in each)
    it.columns = [column(at, name, cells[at], has_commas) for at, name in enumerate(names)]
    return it

def variable(path, taken):
    name = re.sub(r"[^a-z0-9]+", "_", os.path.splitext(os.path.basename(path))[0].lower()).strip("_")
    while not name.isidentifier() or keyword.iskeyword(name) or hasattr(builtins, name) or name in taken:
        name = "table_" + name
    return name

tables = list(filter(None, map(table_in, given["paths"])))
named = [table for table in tables if os.path.basename(table.path) in given["request"]]
# A table that shares a column with a named one may be needed for a join.
shared = {it.name for table in named for it in table.columns}
wanted = [table for table in tables if not named or any(it.name in shared for it in table.columns)]
taken, found = {"pd", "csv", "re", "datetime", "file", "lines", "names", "row"}, []
for table in wanted:
    name = variable(table.path, taken) if len(wanted) > 1 else "df" if has_pandas else "rows"
    taken.add(name)
    code = "\n".join((with_pandas if has_pandas else without_pandas)(table, name))
    columns = [
        {"name": it.name, "holds": it.says, "hasGaps": bool(it.gaps), "named": it.named,
         "use": "date" if it.kind == "date" else "id" if it.is_id else "group" if it.is_group else "other"}
        for it in table.columns
    ]
    found.append({"path": table.path, "name": name, "code": code, "isFrame": has_pandas, "columns": columns})
print(json.dumps(found))
`;

const columnSchema = z.object({
  name: z.string(),
  holds: z.string(),
  hasGaps: z.boolean(),
  /** Its values that the request names. */
  named: z.array(z.string()),
  /** An id is different in each row, and a group's values repeat. */
  use: z.enum(["id", "group", "date", "other"]),
});
export type Column = z.infer<typeof columnSchema>;

const tableSchema = z.object({
  path: z.string(),
  /** The variable that `code` sets. */
  name: z.string(),
  code: z.string(),
  columns: z.array(columnSchema),
  /** Whether it is a pandas DataFrame, or else a list of dicts. */
  isFrame: z.boolean(),
});
export type Table = z.infer<typeof tableSchema>;

const maxTables = 5;
const maxColumns = 30;

export function csvFilesIn(listing: string): string[] {
  return [...listing.matchAll(/^- (.+\.[ct]sv)$/gim)].map(([, path = ""]) => path).slice(0, maxTables);
}

/** The code that loads the relevant files, and what their columns hold. Three sample lines miss gaps and spellings. */
export async function findTables(ctx: ActionContext, paths: readonly string[], request: string): Promise<Table[]> {
  return paths.length === 0 ? [] : z.array(tableSchema).parse(await runReader(ctx, describe, { paths, request }));
}

export function loadingCode(tables: readonly Table[]): string {
  const imports = tables[0]?.isFrame ? "import pandas as pd" : "import csv, re\nfrom datetime import datetime";
  return [imports, ...tables.map(({ code }) => code)].join("\n");
}

function describeColumns(columns: readonly Column[]): string {
  const lines = columns
    .slice(0, maxColumns)
    .map(({ name, holds, hasGaps }) => `  ${JSON.stringify(name)}: ${holds}${hasGaps ? ", some missing" : ""}`);
  if (columns.length > maxColumns) lines.push(`  and ${columns.length - maxColumns} more`);
  return lines.join("\n");
}

/** For a model that loads the tables itself. */
export function describeTables(tables: readonly Table[]): string {
  if (tables.length === 0) return "";
  const columns = tables.map(({ name, columns }) => `The columns of ${name} are then:\n${describeColumns(columns)}`);
  return [`To load the data:\n\`\`\`python\n${loadingCode(tables)}\n\`\`\``, ...columns].join("\n");
}

/** The survey for a model whose tables are loaded for it. Shown their raw lines, it would parse them again. */
export function describeLoaded(listing: string, tables: readonly Table[], request: string): string {
  const [head = "", ...entries] = listing.split(/\n(?=- )/);
  const others = entries.filter((entry) => !tables.some(({ path }) => entry.split("\n")[0] === `- ${path}`));
  const loaded = tables.map(({ path, name, columns, isFrame }) => {
    const shown = columns.map(({ holds, hasGaps, ...column }) => ({
      ...column,
      // Shown the other values too, it may filter by one of those.
      holds:
        column.named.length > 0
          ? `text, such as ${column.named.map((value) => JSON.stringify(value)).join(", ")}`
          : holds,
      // pandas skips missing values. A model that is told about them needlessly fills in zeros, which distorts a mean.
      hasGaps: hasGaps && (!isFrame || asksAboutMissingValues(request)),
    }));
    return `${path} is already loaded as the ${isFrame ? "DataFrame" : "list of dicts"} ${name}:\n${describeColumns(shown)}`;
  });
  return [others.length > 0 ? head : head.replace(/\n.*$/, ""), ...others, ...loaded].join("\n");
}

export function asksAboutMissingValues(request: string): boolean {
  return /\b(miss\w*|no|not|without|lack\w*|empty|blanks?|gaps?|nulls?|nan|unknown|(un)?recorded|incomplete)\b|n['’]t\b/i.test(
    request,
  );
}
