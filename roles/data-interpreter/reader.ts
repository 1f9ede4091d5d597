import { type ActionContext, TroupeError } from "../../src/index.js";

/** The start of each program that looks at CSV files. It needs only the standard library. */
export const reader = String.raw`
import sys
sys.path.pop(0)
import collections, csv, itertools, json, re
given = json.load(sys.stdin)

def records(path, separator, count):
    with open(path, encoding="utf-8-sig", newline="") as file:
        return list(itertools.islice(csv.reader(file, delimiter=separator, skipinitialspace=True), count))

def shape(path, separator):
    """The usual number of cells in a line, and how many of the first lines have it."""
    widths = collections.Counter(len(row) for row in records(path, separator, 50) if len(row) > 1)
    return (widths.most_common(1) or [(1, 0)])[0]

def read(path):
    """The separator, the number of lines above the header, the header, and the first rows that are not empty."""
    try:
        # The comma comes last, since decimal commas can split the lines just as evenly.
        separator = max(";\t|,", key=lambda each: shape(path, each)[1])
        width = shape(path, separator)[0]
        separator = separator if width > 1 else ","
        lines = records(path, separator, 20_000)
    except (OSError, ValueError, csv.Error):
        return ",", 0, [], []
    if not lines or "\0" in "".join(lines[0]):
        return ",", 0, [], []
    is_title = lambda row: sum(map(bool, row)) <= 2 and not any(row[width - 1 :])
    skipped = next((at for at, row in enumerate(lines[:12]) if not is_title(row)), 0)
    # Numbers, other than years, show that this is already data.
    if any(re.fullmatch(r"(?!(19|20)\d\d$)[-\d.,/]+", cell) for cell in lines[skipped]):
        skipped = 0
    return separator, skipped, lines[skipped], [row for row in lines[skipped + 1 :] if any(row)]
`;

export async function runReader(ctx: ActionContext, code: string, input: unknown): Promise<unknown> {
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
