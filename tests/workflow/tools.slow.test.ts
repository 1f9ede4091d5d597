import { existsSync, lstatSync, mkdirSync, readdirSync, readFileSync, symlinkSync } from "node:fs";
import { describe, expect, test, vi } from "vitest";
import { hasSandbox, inAction } from "../support/sandbox.js";
import { sendJson, startServer } from "../support/server.js";
import { write } from "../support/teams.js";
import { useBuiltIn } from "../support/workflows.js";

const use = (...calls) => useBuiltIn(calls);

const put = (path, content = "x") => write(`workspace/${path}`, content);
const read = (path) => readFileSync(`workspace/${path}`, "utf8");
const refusal = (words) => expect.stringMatching(new RegExp(`^Error: .*${words}`, "s"));
const pathsOf = (entries) => entries.map(({ path }) => path);

describe("files", () => {
  test("are saved and read, with arguments as loose as a model's", async () => {
    expect(
      await use(
        ["save_file", { path: "src/a.py", content: "😀one\ntwo\n", encoding: null }],
        ["save_file", { path: "/workspace/src/a.py", content: 3, mode: "append" }],
        ["read_text_file_snippet", { path: "src/a.py", offset: "1", limit: "3" }],
        ["read_file_segment", { path: "src/a.py", start_line: 2, inline_line_numbers: "True", line_count: "" }],
        ["read_file_segment", { path: "src/a.py", start_line: 2, line_count: 1, include_line_offsets: true }],
        ["read_file_segment", { path: "src/a.py", start_line: 4 }],
        ["read_file_segment", { path: "src/a.py", start_line: "two" }],
        ["save_file", { path: "b", content: "", encoding: "gbk" }],
      ),
    ).toEqual([
      { path: "src/a.py", absolute_path: "/workspace/src/a.py", size: 12 },
      { path: "src/a.py", absolute_path: "/workspace/src/a.py", size: 13 },
      { snippet: "one", truncated: true, length: 10, offset: 1 },
      { snippet: "2:two\n3:3", start_line: 2, end_line: 3, total_lines: 3, truncated: false },
      expect.objectContaining({ snippet: "two\n", truncated: true, line_offsets: [{ line: 2, offset: 5 }] }),
      refusal("only 3 lines"),
      refusal("start_line"),
      refusal("only UTF-8"),
    ]);
  });

  test("are not lost to a misnamed argument or a mistaken destination", async () => {
    put("a.py", "x = 1\n");
    put("keep/b.py");
    const results = await use(
      ["apply_text_edits", { path: "a.py", start_line: 1, new_text: "x = 5" }],
      ["move_path", { src: "a.py", dst: "keep/", overwrite: true }],
    );
    expect([...results, read("a.py"), read("keep/b.py")]).toEqual([
      refusal("new_text"),
      refusal("is a folder"),
      "x = 1\n",
      "x",
    ]);
  });

  test("are loaded as text, as an image or by their size", async () => {
    put("attachments/a.csv", "a,b\n");
    put("attachments/c.PNG");
    put("gbk.txt", Buffer.from([0xc4, 0xe3]));
    put("long.txt", "x".repeat(200_001));
    expect(
      await use(
        ...["a.csv", "c.PNG", "gbk.txt", "long.txt", "no.png"].map((path_or_id) => ["load_file", { path_or_id }]),
        ["read_text_file_snippet", { path: "gbk.txt", encoding: "GBK" }],
        ["read_text_file_snippet", { path: "gbk.txt" }],
      ),
    ).toEqual([
      "a,b\n",
      "[image attachment: attachments/c.PNG]",
      "gbk.txt has 2 bytes, and is neither UTF-8 text nor an image. If it is text, give its encoding to read_text_file_snippet.",
      `${"x".repeat(200_000)}\n[Cut after 200000 of 200001 characters. read_text_file_snippet reads on.]`,
      refusal("no file no.png"),
      { snippet: "你", truncated: false, length: 1, offset: 0 },
      refusal("give its encoding"),
    ]);
  });

  test.each([
    ["a\nb\nc\n", { start_line: 2, replacement: "x\ny" }, "a\nx\ny\nc\n"],
    ["a\nb", { start_line: 1, end_line: 0, replacement: "x\n" }, "x\na\nb"],
    ["a\nb", { start_line: 3, end_line: 2, replacement: "c" }, "a\nb\nc"],
    ["a\nb\nc\n", { start_line: 2, end_line: 99 }, "a\n"],
    ["\ufeffa\r\nb\r\n", { start_line: 1, replacement: "x\ny" }, "\ufeffx\r\ny\r\nb\r\n"],
    ["a\r\nb", { start_line: 1, replacement: "x", newline: "lf", ensure_trailing_newline: true }, "x\nb\n"],
    ["a\n", { start_line: 3, replacement: "x" }, "a\n"],
  ])("%j edited with %j is %j", async (before, edit, after) => {
    put("a.txt", before);
    await use(["apply_text_edits", { path: "a.txt", ...edit }]);
    expect(read("a.txt")).toBe(after);
  });

  test("are listed without what is hidden or installed", async () => {
    for (const path of ["z.txt", "a/b/c.txt", ".env", ".packages/p.py"]) put(path);
    const [all, hidden, one, cut] = await use(
      ["describe_available_files"],
      ["describe_available_files", { include_hidden: true, recursive: false }],
      ["list_directory", { path: "a/b/" }],
      ["list_directory", { recursive: true, limit: 2 }],
    );
    expect([all.files, hidden.files, cut.entries].map(pathsOf)).toEqual([
      ["a", "a/b", "a/b/c.txt", "z.txt"],
      [".env", "a", "z.txt"],
      ["a", "z.txt"],
    ]);
    const entries = [{ name: "c.txt", path: "a/b/c.txt", type: "file", size: 1 }];
    expect([one, cut.truncated]).toEqual([{ directory: "a/b", entries, truncated: false, recursive: false }, true]);
  });

  test("are copied, moved and deleted, and nothing is lost to a mistake", async () => {
    put("a/b/c.txt", "c");
    put("old/stale.txt");
    expect(
      await use(
        ["copy_path", { src: "a", dst: "old" }],
        ["move_path", { src: "missing", dst: "old", overwrite: true }],
        ["copy_path", { src: "a", dst: "a/b/d" }],
        ["move_path", { src: "a/b", dst: "a", overwrite: true }],
        ["rename_path", { src: "a", dst: "./a/", overwrite: true }],
        ["delete_path", { path: "a" }],
        ["create_folder", { path: "p/q", parents: false }],
        ["copy_path", { src: "a", dst: "old", overwrite: true }],
        ["move_path", { src: "a/b", dst: "new/b" }],
        ["delete_path", { path: "a", recursive: true }],
        ["delete_path", { path: "a/b", missing_ok: true }],
        ["create_folder", { path: "p/q/" }],
      ),
    ).toEqual([
      ...["overwrite", "not exist", "within it", "holds the source", "is the source", "recursive", "parents"].map(
        refusal,
      ),
      { source: "a", destination: "old", operation: "copy" },
      { source: "a/b", destination: "new/b", operation: "move" },
      { path: "a", deleted: true, type: "directory" },
      { path: "a/b", deleted: false },
      { path: "p/q", absolute_path: "/workspace/p/q", created: true },
    ]);
    expect([readdirSync("workspace", { recursive: true }).sort().join(" "), read("old/b/c.txt")]).toEqual([
      "new new/b new/b/c.txt old old/b old/b/c.txt p p/q",
      "c",
    ]);
  });

  test.each([
    ["attachments/a.txt", "read-only"],
    ["alias/a.txt", "read-only"],
    ["./attachments/", "read-only"],
    ["/workspace", "workspace itself"],
    ["out/a.txt", "link"],
    ["../outside/a.txt", '"\\.\\."'],
  ])("%s cannot be changed", async (path, why) => {
    const kept = [put("attachments/a.txt"), put("b.txt"), write("outside/a.txt", "x")];
    symlinkSync("attachments", "workspace/alias");
    symlinkSync("../outside", "workspace/out");
    expect(
      await use(
        ["save_file", { path, content: "y" }],
        ["apply_text_edits", { path, start_line: 1 }],
        ["create_folder", { path }],
        ["delete_path", { path, recursive: true }],
        ["move_path", { src: path, dst: "c" }],
        ["rename_path", { src: "b.txt", dst: path, overwrite: true }],
        ["copy_path", { src: "b.txt", dst: path, overwrite: true }],
      ),
    ).toEqual(Array(7).fill(refusal(why)));
    expect(kept.map((file) => readFileSync(file, "utf8"))).toEqual(["x", "x", "x"]);
  });

  test("an attachment can be copied, and a link in a tree is never followed", async () => {
    put("attachments/a.txt", "a");
    write("outside/secret.txt", "secret");
    mkdirSync("workspace/tree");
    symlinkSync("../../outside", "workspace/tree/out");
    const [, , found, listed, stolen] = await use(
      ["copy_path", { src: "attachments/a.txt", dst: "attachments-2/a.txt" }],
      ["copy_path", { src: "tree", dst: "copy" }],
      ["search_in_files", { pattern: "secret" }],
      ["list_directory", { path: "copy", recursive: true }],
      ["copy_path", { src: "tree/out", dst: "stolen" }],
      ["delete_path", { path: "tree", recursive: true }],
    );
    expect([found.matches, pathsOf(listed.entries), stolen]).toEqual([[], ["copy/out"], refusal("link")]);
    expect([read("attachments-2/a.txt"), lstatSync("workspace/copy/out").isSymbolicLink()]).toEqual(["a", true]);
    expect([existsSync("workspace/tree"), readdirSync("outside")]).toEqual([false, ["secret.txt"]]);
  });

  test("are searched with Python's patterns and with globs", async () => {
    put("src/a.py", "one\r\n😀 def f(x):\r\nthree\r\n");
    put("build/b.py", "def g(x):");
    put("c.txt", "DEF h(x):");
    const [first, plain, cut, bad] = await use(
      ["search_in_files", { pattern: "(?P<k>DEF) \\w", globs: "*.py", exclude_globs: ["build"] }],
      ["search_in_files", { pattern: "DEF h(", use_regex: false, case_sensitive: true }],
      ["search_in_files", { pattern: "def", max_results: 2 }],
      ["search_in_files", { pattern: "(" }],
    );
    expect(first).toMatchObject({ limited: false, searched_files: 1 });
    expect(first.matches).toEqual([
      { file: "src/a.py", line: 2, column: 3, line_text: "😀 def f(x):", before: ["one"], after: ["three"] },
    ]);
    expect([plain.matches.map(({ file }) => file), cut.matches.length, cut.limited]).toEqual([["c.txt"], 2, true]);
    expect(bad).toEqual(refusal("use_regex"));
  });

  test("a glob that would take for ever is given up", async () => {
    put("a".repeat(200));
    const globs = [`${"*a".repeat(20)}*b`];
    expect(await use(["search_in_files", { pattern: "x", globs }])).toEqual([refusal("simpler")]);
  });
});

describe.skipIf(!hasSandbox)("Python", () => {
  test("runs in the workspace, with the installed packages", async () => {
    put(".packages/tiny.py", "answer = 42");
    put("src/main.py", "import os, sys, tiny\nprint(tiny.answer, sys.argv[1:], os.environ['A'])\nsys.exit('oh')");
    const [script, code, slow, setUp, ...refused] = await use(
      ["uv_run", { script: "src/main.py", args: [1, "b c"], env: { A: 2 }, module: null }],
      ["execute_code", { code: "import os, tiny; print(os.getcwd(), tiny.answer)" }],
      ["uv_run", { module: "timeit", args: ["while True: pass"], timeout_seconds: "0.1" }],
      ["init_python_env", { python_version: 2.7 }],
      ["uv_run", {}],
      ["uv_run", { module: "this", env: { "A=B": "" } }],
    );
    expect(script).toEqual({
      command: ["python", "src/main.py", "1", "b c"],
      returncode: 1,
      stdout: "42 ['1', 'b c'] 2\n",
      stderr: "oh\n",
      timed_out: false,
    });
    expect([code, slow.timed_out, slow.returncode]).toEqual(["/workspace 42", true, null]);
    expect(setUp.note).toMatch(/^You asked for Python 2.7. All code here runs on 3\./);
    expect(refused).toEqual([refusal("either"), refusal("names of letters")]);
  });

  test("with no network, only what is already there can be installed", async () => {
    put(".packages/tiny-1.0.dist-info/METADATA", "Name: tiny\nVersion: 1.0\n");
    const results = await use(
      ["install_python_packages", { packages: "tiny" }],
      ["install_python_packages", { packages: ["tiny", "absent"] }],
      ["install_python_packages", { packages: ["--pre", "tiny"] }],
    );
    expect(results).toEqual([
      expect.objectContaining({ returncode: 0, stdout: "Already installed: tiny." }),
      refusal("Cannot install absent, .* no network"),
      refusal("no flags"),
    ]);
    expect(results.warnings).toEqual([expect.stringContaining("--allow-network")]);
  });

  test("a program's variables reach nothing that runs before it", async () => {
    const env = { BASH_ENV: write("outside.sh", `touch ${process.cwd()}/ran`), LD_PRELOAD: "/absent.so", A: "$B c" };
    const { value } = await inAction((ctx) => ctx.exec({ command: ["printenv", "A"], env }));
    // The loader complains once for each program that it starts with that library.
    expect([value.stdout, value.stderr.match(/absent\.so/g).length, existsSync("ran")]).toEqual(["$B c\n", 1, false]);
  });
});

describe("the web", () => {
  const key = "a-key-for-this-test";

  test("is searched through Serper", async () => {
    const organic = [{ title: "Tea", link: "https://tea.example", snippet: "A drink.", position: 1 }];
    const { url, requests } = await startServer(({ number }, response) =>
      number === 1
        ? sendJson(response, 200, { answerBox: { answer: "Hot" }, organic })
        : sendJson(response, 403, { message: `Bad key ${key}` }),
    );
    vi.stubEnv("SERPER_BASE_URL", url);
    const keyless = await use(["web_search", { query: "tea" }]);
    expect([keyless, keyless.warnings.length, requests]).toEqual([[refusal("SERPER_DEV_API_KEY")], 1, []]);
    write(".env", `SERPER_DEV_API_KEY=${key}`);
    const results = await use(["web_search", { query: "tea", page: "2" }], ["web_search", { query: "milk" }]);
    expect(results).toEqual([
      "## Answer\nHot\n\n## Results\n1. [Tea](https://tea.example)\n   A drink.",
      refusal("403.*Bad key \\[redacted]"),
    ]);
    expect(results.warnings).toEqual([expect.stringMatching(/403.*\[redacted]/)]);
    const body = { q: "tea", page: 2, hl: "en", gl: "us" };
    expect(requests[0]).toMatchObject({ url: "/search", headers: { "x-api-key": key }, body });
  });

  test("is read through Jina Reader, up to a limit", async () => {
    const { url, requests, close } = await startServer(({ number }, response) => {
      // The second page never ends.
      if (number === 1) response.end("Title: Thé");
      else response.write("x".repeat(3_000_000));
    });
    vi.stubEnv("JINA_BASE_URL", `${url}/`);
    vi.stubEnv("JINA_API_KEY", key);
    const reading = (url) => ["read_webpage_content", { url }];
    expect(await use(...["tea.example/a?b=1", "http://tea.example", "ftp://tea.example"].map(reading))).toEqual([
      "Title: Thé",
      `${"x".repeat(200_000)}\n[Cut after 200000 characters.]`,
      refusal("http or https"),
    ]);
    expect(requests[0]).toMatchObject({
      url: "/https://tea.example/a?b=1",
      headers: { authorization: `Bearer ${key}` },
    });
    close();
    expect(await use(reading("tea.example"))).toEqual([refusal("could not be reached")]);
  });
});

test("the user is asked, and time is told and waited for", async () => {
  vi.stubEnv("TZ", "Asia/Tokyo");
  const [answer, waited, tooLong, time] = await use(
    ["call_user", { instruction: "tea?" }],
    ["wait", { seconds: "0.01" }],
    ["wait", { seconds: 3601 }],
    ["get_current_time"],
  );
  expect([answer, waited, tooLong]).toEqual(["Yes to tea?", "Waited 0.01 s.", refusal("3600")]);
  expect(Math.abs(Date.parse(time) - Date.now())).toBeLessThan(60_000);
});

describe("research", () => {
  const report = "deep_research/report.md";
  const create = (title, level, content = "") => ["report_create_chapter", { title, level, content }];

  test("notes are kept by URL", async () => {
    const save = (url, detail) => ["search_save_result", { url, title: "T", abs: "A", detail }];
    const results = await use(
      save("u", "old"),
      ["search_high_light_key", { url: "u", keys: ["a", "b", "a"] }],
      save("u", "new"),
      ["search_load_all"],
      ["search_load_by_url", { url: "u" }],
      ["search_load_by_url", { url: "v" }],
    );
    const note = { url: "u", title: "T", abs: "A", highlight_keys: ["a", "b"] };
    expect(results.slice(3)).toEqual([[note], { ...note, detail: "new" }, "Nothing is saved for v."]);
  });

  test("chapters go where their titles say", async () => {
    const results = await use(
      create("Tea", 1),
      create("Tea/CI/CD", 1, "## CI/CD\n```sh\n# no chapter"),
      create("End", 2, "Bye."),
      create("|Start", 2, "Hi."),
      create("Tea/Start|Next", 2),
      create("Tea/CI/CD/Deep", 3, "Down."),
      create("end", 2),
      create("Absent|New", 2),
      ["report_outline"],
      ["report_read_chapter", { title: "Tea/CI/CD" }],
    );
    expect(results.slice(6)).toEqual([
      expect.stringMatching(/^There already is/),
      expect.stringMatching(/^There is no chapter "Absent"/),
      "# Tea\n## Start\n## Next\n## CI/CD\n### Deep\n## End",
      "```sh\n# no chapter\n```\n\n### Deep\n\nDown.",
    ]);
  });

  test("chapters are rewritten, continued, reordered and deleted", async () => {
    put(report, "# T\n## A\na\n### Sub\ns\n## B\nb\n## C\nc\n## D\nd");
    const results = await use(
      ["report_reorder_chapters", { new_order: ["Sub", "A"] }],
      ["report_reorder_chapters", { new_order: ["D", "A"] }],
      ["report_rewrite_chapter", { title: "## B", content: "new" }],
      ["report_continue_chapter", { title: "A/Sub", content: "more" }],
      ["report_del_chapter", { title: "C" }],
      ["report_read"],
    );
    expect([results[0], results[5]]).toEqual([
      refusal("holds it"),
      "# T\n\n## D\nd\n\n## B\n\nnew\n\n## A\na\n### Sub\ns\n\nmore\n",
    ]);
  });

  test("the report becomes a PDF, and characters that are lost are pointed out", async () => {
    put(report, "# Thé “茶”\n\n- **a** `b`\n\n| a | b |\n|---|---|\n| 1 | 2 |\n\n```\ncode\n```\n");
    const results = await use(["report_export_pdf"]);
    expect(results[0]).toMatch(/^Wrote deep_research\/report.pdf .* such as 茶\./);
    expect(results.warnings).toEqual([expect.stringContaining("TROUPE_PDF_FONT")]);
    expect(read("deep_research/report.pdf")).toMatch(/^%PDF-.*%%EOF\n$/s);
    vi.stubEnv("TROUPE_PDF_FONT", write("font.ttf", "no font"));
    expect(await use(["report_export_pdf"])).toEqual([refusal("font")]);
  });
});
