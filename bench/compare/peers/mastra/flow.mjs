import assert from "node:assert/strict";
import { join } from "node:path";
import { Mastra } from "@mastra/core/mastra";
import { createStep, createWorkflow } from "@mastra/core/workflows";
import { LibSQLStore } from "@mastra/libsql";
import { z } from "zod";

const schemas = { inputSchema: z.any(), outputSchema: z.any() };

export const step = (id, run) => createStep({ id, ...schemas, execute: async ({ inputData }) => run(inputData) });

export const workflow = (id, isSaved) =>
  createWorkflow({ id, ...schemas, options: { validateInputs: false, shouldPersistSnapshot: () => Boolean(isSaved) } });

/** What `benchTexts` needs, for the workflow that `build` makes. In memory it has no store at all. */
export async function textsOf(build, folder, inputData) {
  const open = async () => {
    const flow = build(workflow("bench", folder)).commit();
    if (!folder) return { flow };
    const storage = new LibSQLStore({ id: "bench", url: `file:${join(folder, "run.db")}` });
    await storage.init();
    return { storage, flow: new Mastra({ workflows: { flow }, storage, logger: false }).getWorkflow("flow") };
  };
  const resultOf = ({ status, result }) => {
    assert.equal(status, "success");
    return result;
  };
  const { flow, storage } = await open();
  return {
    run: async () => resultOf(await (await flow.createRun({ runId: "bench" })).start({ inputData })),
    close: () => storage?.close(),
    readBack: async () => resultOf(await (await open()).flow.getWorkflowRunById("bench")),
  };
}
