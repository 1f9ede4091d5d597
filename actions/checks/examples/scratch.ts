/**
 * A shell script that runs its arguments as commands, in a copy of the project and with a home of their own, so that
 * what one example saves is not there for the next. It shows the output of the last one.
 */
export const scratchScript = [
  'top=$(mktemp -d); trap \'rm -rf "$top"\' EXIT; mkdir "$top/project" "$top/bin"',
  'for f in * .[!.]*; do case $f in .git) ;; node_modules|.packages|.venv) ln -s "$PWD/$f" "$top/project/";; *) [ -e "$f" ] && cp -Rp "./$f" "$top/project/";; esac; done',
  'cd "$top/project"; ln -s "$(command -v python3)" "$top/bin/python"; export HOME="$top" PATH="$PATH:$top/bin" PYTHONPATH=".:src:.packages"',
  '(while [ $# -gt 1 ]; do eval "$1" >/dev/null 2>&1; shift; done; eval "$1" 2>&1)',
].join("\n");
