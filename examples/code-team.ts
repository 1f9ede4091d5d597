// A coder, a tester and a reviewer. This is what `npm start` runs. It writes two files into workspace/,
// and runs the tests in the sandbox.
//   npx troupe run examples/code-team.ts "Write a function that reverses a string"
import {
  Action,
  type ActionContext,
  extractCode,
  Role,
  type RoleOptions,
  Team,
  TroupeError,
  UserRequirement,
} from "troupe";

export const idea = "Write a function that returns the product of a list of numbers";

// A small model reaches for modules and then forgets to import them.
const codingRules =
  "Write one short Python function for it, in a plain style: prefer a loop to a library call. " +
  "Import any module that you use. Reply with the code alone.";

// With `parse`, an answer that holds no code is asked for again.
const python = (reply: string): string => extractCode(reply, "python");

class WriteCode extends Action {
  override async run(ctx: ActionContext): Promise<string> {
    const request = `Request: ${ctx.latest(UserRequirement)?.content}\n\n${codingRules}`;
    const [draft, review] = [ctx.latest(WriteCode), ctx.latest(Review)];
    const revision =
      draft && review ? `\n\nRevise this draft:\n${draft.content}\nThe reviewer says: ${review.content}` : "";
    const code = await ctx.ask(request + revision, { parse: python });
    await ctx.files.write("solution.py", code);
    return code;
  }
}

class WriteTests extends Action {
  override async run(ctx: ActionContext): Promise<string> {
    const code = `\`\`\`python\n${ctx.latest(WriteCode)?.content}\`\`\``;
    const tests = await ctx.ask(
      `${code}\n\nWrite three assert statements that test this function. Reply with those three lines alone.`,
      { parse: python },
    );
    await ctx.files.write("test_solution.py", `from solution import *\n\n${tests}`);
    return `${tests.trimEnd()}\n\n${await runTests(ctx)}`;
  }
}

// Runs each assert and each test function by itself, so that one failure hides no other.
const runner = `
import ast, contextlib, io, sys
sys.path.insert(0, ".")
scope, passed, failed = {}, 0, []
with contextlib.redirect_stdout(io.StringIO()):
    import solution
    source = open("test_solution.py").read()
    for node in ast.parse(source).body:
        name = getattr(node, "name", "")
        if name and hasattr(solution, name):
            continue  # A copy of the function would be tested in place of the real one.
        is_function = isinstance(node, ast.FunctionDef) and name.startswith("test")
        try:
            exec(compile(ast.Module([node], []), "test_solution.py", "exec"), scope)
            if is_function:
                scope[name]()
            passed += is_function or isinstance(node, ast.Assert)
        except BaseException as error:
            failed.append(f"{ast.get_source_segment(source, node).splitlines()[0]}  # {error!r}")
print(f"Ran the tests: {passed} passed, {len(failed)} failed." if passed or failed else "No test was found to run.")
if failed:
    print(*failed, "Either the code or the test is wrong.", sep="\\n")
    sys.exit(1)
`;

async function runTests(ctx: ActionContext): Promise<string> {
  try {
    const { stdout, stderr, stoppedBy } = await ctx.exec({ language: "python", code: runner, timeout: 30 });
    if (stoppedBy) return `The tests were stopped at the ${stoppedBy} limit.`;
    return stdout.trim() || `The tests could not run: ${stderr.trim().split("\n").at(-1) || "the code exited first."}`;
  } catch (error) {
    if (!(error instanceof TroupeError) || !["NO_SANDBOX", "MISSING_DEPENDENCY"].includes(error.code)) throw error;
    return `The tests were not run. ${error.message}`;
  }
}

class Review extends Action {
  override async run(ctx: ActionContext): Promise<string | undefined> {
    const work = `Code:\n${ctx.latest(WriteCode)?.content}\nTests:\n${ctx.latest(WriteTests)?.content}`;
    const question = ctx.role.is_human
      ? 'What should change? Say "ok" to accept.'
      : "In one sentence, and without code: what is the main weakness of this function?";
    const review = await ctx.ask(`${work}\n${question}`);
    return /^ok\W*$/i.test(review.trim()) ? undefined : review;
  }
}

class Coder extends Role {
  constructor(options?: RoleOptions) {
    super({ name: "Alice", profile: "Coder", actions: [WriteCode], ...options });
  }
}

export default function codeTeam({ humanReviewer = false } = {}): Team {
  return new Team().hire([
    // A person's review goes back to the coder until they accept. A model's review is final.
    new Coder({ watch: humanReviewer ? [UserRequirement, Review] : [UserRequirement] }),
    new Role({ name: "Bob", profile: "Tester", actions: [WriteTests], watch: [WriteCode] }),
    new Role({ name: "Cleo", profile: "Reviewer", actions: [Review], watch: [WriteTests], is_human: humanReviewer }),
  ]);
}
