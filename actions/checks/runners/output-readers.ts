// Go and Cargo take no custom reporter, so relay.ts parses their output. Each reader is given a line and `emit`. It
// returns the part of the line to show to the user.

/** For go test -json. */
export const goReader = String.raw`(() => {
  const printed = new Map();
  const withFailures = new Set();
  const open = new Set();
  const add = (key, text) => printed.set(key, ((printed.get(key) ?? "") + text).slice(0, 4000));
  return (line, emit, isWhole) => {
    if (!isWhole) return "";
    let event;
    try { event = JSON.parse(line); } catch {}
    if (!event?.Action) return (add("", line + "\n"), line + "\n");
    const { Action, Package, Test, Output = "", ImportPath, FailedBuild = "" } = event;
    const name = Test ? Package + " > " + Test : (Package ?? ImportPath);
    if (Output && !/^\s*(===|---) /.test(Output)) add(name, Output);
    if (Action === "run") (open.add(name), emit({ start: name }));
    const status = { pass: "passed", fail: "failed", skip: "skipped" }[Action];
    if (status && Test) {
      if (status === "failed") withFailures.add(Package);
      open.delete(name);
      emit({ name, status, message: status === "failed" ? printed.get(name) : undefined });
    } else if (status) {
      for (const test of [...open].filter((each) => each.startsWith(name + " > "))) {
        open.delete(test);
        emit({ name: test, status: "failed", message: "The program ended in this test.\n" + (printed.get(test) ?? ""), broken: true });
      }
      if (status === "failed" && !withFailures.has(Package))
        emit({ name, status, message: (printed.get(FailedBuild) ?? "") + (printed.get(name) ?? ""), broken: true });
      emit({ end: true });
    }
    return Test ? "" : Output;
  };
})()`;

/** For cargo test, on one thread. Its JSON needs a nightly compiler. */
export const cargoReader = String.raw`(() => {
  let target = "", running, section, failures = new Map();
  const flush = (emit) => {
    for (const [name, message] of failures) emit({ name, status: "failed", message });
    if (running) emit({ name: running, status: "failed", message: "The program ended in this test.", broken: true });
    [running, section, failures] = [undefined, undefined, new Map()];
  };
  // A doc test is named by its line, which any edit above it moves.
  const nameOf = (test) => target + " > " + test.replace(/ \(line \d+\)| - should panic$| - compile( fail)?$/g, "");
  return (line, emit, isWhole) => {
    const test = /^test (.+?) \.\.\. /.exec(line)?.[1];
    if (test && !section && running !== nameOf(test)) emit({ start: (running = nameOf(test)) });
    if (!isWhole) return "";
    const [, file, binary, docs] = / {3}Running (?:unittests )?(\S+) \(.*?([^/]+)-[\da-f]+\)$| {3}(Doc-tests \S+)$/.exec(line) ?? [];
    const result = running && /(?:^|\.\.\. )(ok|FAILED|ignored)(?:,.*)?$/.exec(line)?.[1];
    const failed = /^---- (.+) stdout ----$/.exec(line)?.[1];
    if (file || docs) {
      flush(emit);
      target = docs ?? (file.startsWith("tests/") ? file : binary + " " + file);
    } else if (result) {
      if (result === "FAILED") (failures.set(running, ""), emit({ stop: running }));
      else emit({ name: running, status: result === "ok" ? "passed" : "skipped" });
      running = undefined;
    } else if (failed) section = nameOf(failed);
    else if (line === "failures:") section = undefined;
    else if (line.startsWith("test result: ")) (flush(emit), emit({ end: true }));
    else if (failures.has(section)) failures.set(section, (failures.get(section) + line + "\n").slice(0, 4000));
    return result === "ok" ? "" : line + "\n";
  };
})()`;
