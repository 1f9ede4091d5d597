import { setTimeout as sleep } from "node:timers/promises";
import { z } from "zod";
import type { Tool } from "../../../tools/tool.js";
import { maxTextLength, nodeTool } from "./context.js";

/** In seconds. */
const maxWaitSeconds = 3600;

export const userTool = (): Tool =>
  nodeTool({
    name: "call_user",
    description: "Asks the user something, and waits for the answer.",
    input: z.object({ instruction: z.string().trim().min(1).describe("what the user is shown") }),
    timeout: Infinity,
    maxOutput: maxTextLength,
    run: ({ instruction }, ctx) => ctx.askPerson(instruction),
  });

export const timeTools = (): Tool[] => [
  nodeTool({
    name: "wait",
    description: `Waits for a number of seconds, ${maxWaitSeconds} at most.`,
    input: z.object({ seconds: z.number().min(0).max(maxWaitSeconds) }),
    timeout: Infinity,
    repeatable: true,
    run: ({ seconds }, { signal }) => sleep(seconds * 1000, `Waited ${seconds} s.`, { signal }),
  }),
  nodeTool({
    name: "get_current_time",
    description: "Gives the local date and time, as YYYY-MM-DD HH:MM:SS.",
    repeatable: true,
    run() {
      const now = new Date();
      return new Date(+now - now.getTimezoneOffset() * 60_000).toISOString().slice(0, 19).replace("T", " ");
    },
  }),
];
