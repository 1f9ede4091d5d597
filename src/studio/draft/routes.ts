import { z } from "zod";
import type { DraftView } from "../../inspector/editor-view.js";
import type { Routes } from "../../inspector/routes.js";
import { messageOf } from "../../util/errors.js";
import type { Studio } from "../studio.js";
import { draftDefaults, draftGraph, maxAttempts, sentenceSchema } from "./draft.js";
import { draftFolder, saveDraft } from "./save.js";

const requestSchema = z.object({
  sentence: sentenceSchema,
  attempts: z.int().min(1).max(maxAttempts).optional(),
  tokens: z.int().positive().default(draftDefaults.tokens),
});

/** The routes of drafting. One draft is made at a time, and the page asks how it stands. */
export function draftRoutes({ project, store }: Studio): Routes {
  let latest: DraftView | undefined;
  let controller = new AbortController();
  const update = (change: Partial<DraftView>): void => {
    latest = { ...(latest as DraftView), ...change };
  };

  async function draft({ sentence, attempts, tokens }: z.output<typeof requestSchema>): Promise<Partial<DraftView>> {
    // Before anything is paid for.
    const folder = project.resolve(draftFolder);
    const { reason, output } = await draftGraph().run(
      { sentence, attempts },
      {
        store,
        budget: { tokens },
        signal: controller.signal,
        onEvent: (event) => event.type === "runStart" && update({ run: event.run }),
        onNode: (_name, _before, { mistakes = [] }) => update({ attempts: mistakes }),
      },
    );
    if (reason === "aborted") return { state: "cancelled" };
    if (reason !== "done")
      return { state: "failed", error: `The budget of ${tokens} tokens is spent, and no file was written. Raise it.` };
    const path = saveDraft(output, folder);
    project.add(path);
    return { state: "done", file: project.pathOf(path) };
  }

  return {
    "GET /api/studio/draft": () => [200, { latest, defaults: draftDefaults }],
    async "POST /api/studio/draft"({ body }) {
      const request = await body(requestSchema);
      if (latest?.state === "running") return [409, { error: "Another draft is being made. Wait for it, or stop it." }];
      latest = { sentence: request.sentence, state: "running", attempts: [] };
      controller = new AbortController();
      draft(request).then(update, (error) => update({ state: "failed", error: messageOf(error) }));
      return [202, {}];
    },
    "DELETE /api/studio/draft"() {
      controller.abort();
      return [202, {}];
    },
  };
}
