import { z } from "zod";

const program = {
  /** The shell command that starts it. */
  start: z.string(),
  /** Why the trial is incomplete. It can then fail, but not pass. */
  gap: z.string().optional(),
};

const commandSchema = z.object({
  kind: z.literal("command"),
  ...program,
  /** What it needs that the sandbox lacks. */
  needs: z.enum(["screen", "terminal"]).optional(),
  /** In this order, in one folder. */
  runs: z.array(z.object({ args: z.array(z.string()), input: z.string(), inputFile: z.string().optional() })),
  files: z.array(z.object({ path: z.string(), text: z.string() })),
});

const requestSchema = z.object({ method: z.string(), path: z.string().startsWith("/"), body: z.string() });
/** Keys by their names in a KeyboardEvent, and elements by their CSS selectors. */
const gestures = { keys: z.array(z.string()), clicks: z.array(z.string()) };

const serverSchema = z.object({
  kind: z.literal("server"),
  ...program,
  requests: z.array(requestSchema),
  /** Set if the change includes a page, which must then be opened. */
  hasPage: z.boolean(),
  ...gestures,
});

const pageSchema = z.object({
  kind: z.literal("page"),
  ...program,
  /** The folder that is served, and the HTML files as paths in the project. */
  root: z.string(),
  pages: z.array(z.string()),
  ...gestures,
});

/** How to try the finished project. It is planned once, so that every fix gets the same trial. */
export const trialSchema = z.object({
  programs: z.array(z.discriminatedUnion("kind", [commandSchema, serverSchema, pageSchema])),
  /** The files of a library, which are imported. */
  modules: z.array(z.string()),
  /** The programs and pages that are over the limits, and are not run. */
  skipped: z.array(z.string()).optional(),
});

export type Trial = z.infer<typeof trialSchema>;
export type CommandTrial = z.infer<typeof commandSchema>;
export type ServerTrial = z.infer<typeof serverSchema>;
export type PageTrial = z.infer<typeof pageSchema>;
export type TrialRequest = z.infer<typeof requestSchema>;
export type Gestures = Pick<PageTrial, "keys" | "clicks">;
