import type { Column, Table } from "./tables.js";

/** A small model that reads a file again leaves out the options that it needs, such as the decimal comma. */
export function withLoadedTables(written: string, tables: readonly Table[]): { code: string; reread: Table[] } {
  const reread = new Set<Table>();
  const code = written.replace(/\bpd\.read_csv\((["'])(?:\.\/)?([^"'\n]+)\1[^()]*\)/g, (call, _, path: string) => {
    const table = tables.find((each) => each.isFrame && each.path === path);
    if (!table) return call;
    reread.add(table);
    return `${table.name}.copy()`;
  });
  return { code, reread: [...reread] };
}

/**
 * Prepends a join, if the code failed by reading one table's column from another. A small model repeats that mistake.
 */
export function withJoin(code: string, error: string, tables: readonly Table[]): string | undefined {
  const [, missing] = /^KeyError: ["'](?:Column not found: )?(.+)["']$/m.exec(error) ?? [];
  const has = ({ columns }: Table): boolean => columns.some(({ name }) => name === missing);
  const statements = code.replace(/#.*|"[^"\n]*"|'[^'\n]*'/g, "");
  const [left, ...alsoUsed] = tables.filter(({ name }) => new RegExp(String.raw`\b${name}\b`).test(statements));
  const [right, ...alsoHave] = tables.filter(has);
  if (!left?.isFrame || !right || has(left) || alsoUsed.length > 0 || alsoHave.length > 0) return undefined;
  const [keys, ...otherKeys] = left.columns.flatMap((a) =>
    right.columns.filter((b) => refersTo(a, right, b) || refersTo(b, left, a)).map((b) => [a, b] as const),
  );
  if (!keys || otherKeys.length > 0) return undefined;
  const [leftKey, rightKey] = keys.map(({ name }) => JSON.stringify(name));
  // A lookup must not drop rows.
  const how = keys[1].use === "id" ? "left" : "inner";
  const options = `left_on=${leftKey}, right_on=${rightKey}, how="${how}", suffixes=("", "_${right.name}")`;
  return `${left.name} = ${left.name}.merge(${right.name}, ${options})\n${code}`;
}

/** For example, "book_id" refers to the "book_id" or the "id" of books. Two columns named "id" are unrelated. */
function refersTo(column: Column, table: Table, key: Column): boolean {
  if (key.use !== "id") return false;
  if (!/^(id|no|name)$/i.test(key.name)) return column.name === key.name;
  const noun = table.name.replace(/ies$/, "y").replace(/s$/, "");
  return column.name.toLowerCase().replace(/[ _]/g, "") === `${noun}${key.name.toLowerCase()}`.replaceAll("_", "");
}
