import { builtinModules } from "node:module";

// Models list these as packages, but anyone could own such a name on PyPI.
const pythonStandardLibrary = new Set(
  `abc argparse array ast asyncio base64 bisect calendar cmd collections configparser contextlib copy csv curses dataclasses
  datetime decimal difflib enum fractions functools getpass glob hashlib heapq html http io itertools json logging math numbers operator
  os pathlib pickle pprint queue random re secrets shutil socket sqlite3 statistics string struct subprocess sys tempfile textwrap
  threading time tkinter turtle typing unicodedata unittest urllib uuid xml zipfile`.split(/\s+/),
);

/** Whether a name is a part of the language itself. */
export function isBuiltIn(name: string, language: string | undefined): boolean {
  return language === "python" ? pythonStandardLibrary.has(name) : builtinModules.includes(name);
}
