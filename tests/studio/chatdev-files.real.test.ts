import { cpSync, existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { loadWorkflow } from "troupe/workflow";
import { describe, expect, test, vi } from "vitest";
import { idOf, nodesOf, removeNode, renameNode } from "../../src/workflow/edit/graph-edits.js";
import { WorkflowText } from "../../src/workflow/edit/workflow-text.js";
import { hasBrowser, openPage, textOf } from "../support/browser.js";
import { checkout } from "../support/cli.js";
import { studioCommand, studioInProcess } from "../support/studio.js";
import { changedRange, dataOf, expectOwnLinesOnly, isLeaf, placesUnder } from "../support/workflow-edits.js";

// ChatDev's own workflows, which are not ours to ship. These checks run where a copy lies beside the checkout.
const folder = join(process.env.TROUPE_PEERS ?? join(checkout, "../shared/peers"), "chatdev-workflows");
const files = existsSync(folder)
  ? readdirSync(folder, { recursive: true }).filter((name) => name.endsWith(".yaml"))
  : [];

function useFiles() {
  cpSync(folder, ".", { recursive: true });
  for (const name of ["API_KEY", "MEM0_API_KEY", "MODEL_NAME"]) vi.stubEnv(name, "k");
  vi.stubEnv("BASE_URL", "http://127.0.0.1:1/v1");
}

describe.runIf(files.length > 0)("ChatDev's own workflows in the editor", () => {
  test.each(files)(
    "%s saves byte for byte the same, and one changed field changes only its own lines",
    async (file) => {
      useFiles();
      const original = readFileSync(file);
      const { get, send, call } = await studioInProcess();
      const { text, version } = await get(`studio/workflow?${new URLSearchParams({ file })}`);
      await send("PUT", "workflow", { file, text, version });
      expect(readFileSync(file).equals(original)).toBe(true);

      const checked = await (
        await call("studio/workflow/check", { method: "POST", body: JSON.stringify({ file, text }) })
      ).json();
      const placesOf = (findings) => findings.map(({ severity, code, line }) => [severity, code, line]);
      expect(placesOf(checked)).toEqual(placesOf((await loadWorkflow(file)).validate()));

      const parsed = new WorkflowText(text);
      const leaves = fc.constantFrom(...placesUnder(parsed.root).filter(isLeaf));
      const values = fc.constantFrom("new", "two\nlines\n", "a: ${B} # c", "", 7, true);
      const edited = fc
        .sample(fc.tuple(leaves, values), { seed: 24, numRuns: 6 })
        .map(([place, json]) => expectOwnLinesOnly(parsed, place, json));
      expect((await send("PUT", "workflow", { file, text: edited[0], version })).status).toBe(200);
      expect(changedRange(original.toString(), readFileSync(file, "utf8"))).toEqual(changedRange(text, edited[0]));

      const graph = parsed.root.field("graph");
      const [node] = nodesOf(graph);
      const renamed = parsed.apply(renameNode(graph, node, "Renamed")).text;
      const idsIn = (yaml) => (dataOf(yaml).graph.edges ?? []).flatMap(({ from, to }) => [from, to]);
      expect(idsIn(renamed)).toEqual(idsIn(text).map((id) => (id === idOf(node) ? "Renamed" : id)));
      expect(idsIn(parsed.apply(removeNode(graph, node)).text)).not.toContain(idOf(node));
    },
  );

  test.skipIf(!hasBrowser)(
    "each of the 45 opens on the page with all its nodes, and is unchanged by showing their forms",
    async () => {
      useFiles();
      const page = await openPage((await studioCommand()).url.href);
      await expect.poll(() => page.getByRole("link", { name: /^Edit / }).count(), { timeout: 20_000 }).toBe(45);
      for (const file of files) {
        await page.evaluate((hash) => location.assign(hash), `#/edit?${new URLSearchParams({ file })}`);
        await textOf(page.getByRole("heading", { level: 1 })).toBe(file);
        const nodes = page.getByRole("group", { name: /^Node / });
        await expect.poll(() => nodes.count()).toBe(dataOf(readFileSync(file, "utf8")).graph.nodes.length);
        await nodes.last().press("Enter");
        await page.getByRole("region", { name: "Node" }).waitFor();
        await textOf(page.getByRole("status")).toBe("Saved");
      }
    },
  );
});
