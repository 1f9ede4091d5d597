import assert from "node:assert/strict";
import { join } from "node:path";
import { createClient } from "@libsql/client";
import { Mastra } from "@mastra/core/mastra";
import { createStep, createWorkflow } from "@mastra/core/workflows";
import { LibSQLStore } from "@mastra/libsql";
import { z } from "zod";

const schemas = { inputSchema: z.any(), outputSchema: z.any() };

export const step = (id, run) => createStep({ id, ...schemas, execute: async ({ inputData }) => run(inputData) });

export function workflow(id, isSaved = false) {
  // Version 2 writes what has changed, where version 1 writes the whole run at each step.
  const saving = isSaved ? { storageVersion: 2 } : { shouldPersistSnapshot: () => false };
  return createWorkflow({ id, ...schemas, options: { validateInputs: false, emitStepEvents: false, ...saving } });
}

/** Runs the workflow that `build` makes, and gives its result. In memory it has no store at all. */
export async function runnerFor(build, folder, inputData) {
  const url = folder && `file:${join(folder, "run.db")}`;
  const open = async () => {
    const flow = build(workflow("bench", Boolean(folder))).commit();
    if (!folder) return { flow };
    const storage = new LibSQLStore({ id: "bench", url });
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
    close: async () => {
      await storage?.close();
      // Closing leaves SQLite's write-ahead log behind, which is not Mastra's data.
      if (url) await createClient({ url }).execute("PRAGMA wal_checkpoint(TRUNCATE)");
    },
    readBack: async () => resultOf(await (await open()).flow.getWorkflowRunById("bench")),
  };
}
