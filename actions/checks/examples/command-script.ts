/**
 * A shell script that runs its arguments as commands, in a copy of the project and with a home of their own, so that
 * what one example saves is not there for the next. It shows the output of the last one. The project's programs are
 * on the PATH as if it were installed: by the names of its files, and by those in its manifest.
 */
export const scratchScript = String.raw`
top=$(mktemp -d); trap 'rm -rf "$top"' EXIT; mkdir "$top/project" "$top/bin"
for f in * .[!.]*; do case $f in .git) ;; node_modules|.packages|.venv) ln -s "$PWD/$f" "$top/project/";; *) [ -e "$f" ] && cp -Rp "./$f" "$top/project/";; esac; done
cd "$top/project"; export HOME="$top" PYTHONPATH="$PWD:$PWD/src:$PWD/.packages" PROJECT="$PWD"
program() { case $1 in ''|*[!A-Za-z0-9_-]*|node|python3) ;; *) printf '#!/bin/sh\nexec %s "$@"\n' "$2" > "$top/bin/$1"; chmod +x "$top/bin/$1";; esac; }
for f in *.py *.js *.mjs */__main__.py src/*/__main__.py; do
  [ -f "$f" ] || continue; name=$(echo "$f" | sed 's,/__main__.py,,; s,.*/,,; s,\.[a-z]*$,,')
  case $f in */*) program "$name" "python3 -m $name";; *.py) program "$name" "python3 \"\$PROJECT/$f\"";; *) program "$name" "node \"\$PROJECT/$f\"";; esac
done
[ -f pyproject.toml ] && sed -n '/^\[project.scripts\]/,/^\[/s/^"*\([A-Za-z0-9_-]*\)"* *= *"\([A-Za-z0-9_.]*\):\([A-Za-z0-9_]*\)".*/\1 \2 \3/p' pyproject.toml |
  while read -r name module call; do program "$name" "python3 -c 'import sys, $module as m; sys.argv[0] = \"$name\"; sys.exit(m.$call())'"; done
grep -qs '"bin"' package.json && node -e 'const { name, bin = {} } = require("./package.json"); for (const pair of Object.entries(bin.trim ? { [name.split("/").pop()]: bin } : bin)) console.log(...pair)' |
  while read -r name file; do program "$name" "node \"\$PROJECT/$file\""; done
program python python3; PATH="$top/bin:$PATH"
(while [ $# -gt 1 ]; do eval "$1" >/dev/null 2>&1; shift; done; eval "$1" 2>&1)
`;
