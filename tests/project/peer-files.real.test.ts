import { cpSync, existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { Config, Role, Team } from "troupe";
import { ChatDevLite } from "troupe/roles";
import { scriptedModel } from "troupe/testing";
import { describe, expect, test } from "vitest";
import { checkout } from "../support/cli.js";
import { sampleOf } from "../support/server.js";
import { action, askOnce, contents, write } from "../support/teams.js";

// Other projects' own files, which are not ours to ship. These checks run where a copy lies beside the checkout.
const peers = process.env.TROUPE_PEERS ?? join(checkout, "../shared/peers");
const configs = existsSync(peers)
  ? readdirSync(join(peers, "metagpt-configs")).filter((name) => name.endsWith(".yaml"))
  : [];

describe.runIf(existsSync(peers))("MetaGPT's own files", () => {
  const load = (file) => askOnce(Config.fromFile(file), {}, { budget: 0 });

  test.each(configs)("%s is refused with the reason, and loads once it is filled in", async (name) => {
    const file = join(peers, "metagpt-configs", name);
    const lacking = /bedrock|spark/.exec(name)?.[0];
    const { error } = await load(file);
    expect(error.message).toMatch(lacking ? `no provider "${lacking}"` : /still the placeholder|needs an api_key/);
    expect(error.message).toContain(`${file}:`);
    if (lacking) return;

    const filled = readFileSync(file, "utf8")
      .replaceAll("YOUR_BASE_URL", "http://127.0.0.1:1/v1")
      .replace(/YOUR_API_(KEY|VERSION)/g, "filled-in")
      .replace(/^( {2}(?:api_key|model)): ""/gm, "$1: filled-in");
    const { reason, warnings } = await load(write("filled.yaml", filled));
    // One of the files has entries for the company's roles, which this team lacks.
    const others = warnings.filter(({ message }) => !message.includes("under roles: is not the name"));
    expect([reason, others]).toEqual(["budget", []]);
  });

  test.each([
    ["interrupted", ["Polish"]],
    ["out-of-rounds", ["CheckFacts", "Polish"]],
    ["finished", []],
  ])("the save %s resumes with %j", async (name, expected) => {
    write("run/.keep", "");
    cpSync(join(peers, "metagpt-saves", name, "team.json"), "run/team.json");
    const ran = [];
    const noting = (label, text) => action(label, () => ran.push(label) && text);
    const team = new Team().hire([
      new Role({ name: "Wen", actions: [noting("Draft", "draft")] }),
      new Role({
        name: "Ed",
        watch: ["Draft"],
        mode: "by_order",
        actions: [noting("CheckFacts", "facts hold"), noting("Polish", "polished")],
      }),
    ]);
    const { reason, history } = await team.run({ recoverPath: "run" });
    const [idea, draft] = ["explain tide tables", "初稿: tide tables, explained"];
    expect([reason, ran, contents(history)]).toEqual(["done", expected, [idea, draft, "polished"]]);
    expect(contents(team.roles[1].memory.get())).toEqual([idea, draft, "facts hold", "polished"]);
  });
});

test.skipIf(!existsSync(join(peers, "chatdev-lite-config")))(
  "ChatDev Lite runs the chain of MASFactory's folder",
  async () => {
    const model = scriptedModel(({ schema, role }) => {
      if (schema) return { ...sampleOf(schema), agreed: true, review_passed: true };
      return `main.py\n\`\`\`\n${role.startsWith("TestModification") ? "print('fixed')" : "boom"}\n\`\`\``;
    });
    const company = new ChatDevLite({ folder: join(peers, "chatdev-lite-config") });
    const { output, warnings } = await company.run("Gomoku", { config: model.config });
    expect([output.status, output.files, warnings]).toEqual(["runs", ["main.py", "manual.md", "requirements.txt"], []]);
    expect([...new Set(model.calls.map(({ role }) => role.split("_")[0]))].join()).toBe(
      "DemandAnalysis,LanguageChoose,Coding,CodeReviewComment,TestErrorSummary,TestModification,EnvironmentDoc,Manual",
    );
  },
);
