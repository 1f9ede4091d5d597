// The share of valid answers to 50 structured requests on the configured model, with and without schema mode.
// docs/models.md holds the figures.
import { Action, type ActionContext, Role, Team, TroupeError } from "troupe";
import { z } from "zod";

const subjects = ["a bakery in Lisbon", "a chess club", "a bicycle repair shop", "a night train", "a school garden"];
const shapes: [task: string, schema: z.ZodType][] = [
  ["Name and describe", z.object({ name: z.string(), description: z.string() })],
  ["Say how you feel about", z.object({ mood: z.enum(["good", "neutral", "bad"]), sure: z.boolean() })],
  ["Rate", z.object({ stars: z.int().min(1).max(5), reason: z.string().max(200) })],
  ["List things needed for", z.array(z.string()).min(1)],
  [
    "Plan three tasks for",
    z.object({
      tasks: z
        .array(z.object({ title: z.string(), hours: z.number() }))
        .min(1)
        .max(3),
    }),
  ],
  [
    "Invent the owner of",
    z.object({ name: z.string(), age: z.int().min(0).max(120), nickname: z.string().optional() }),
  ],
  [
    "Invent an address for",
    z.object({ address: z.object({ street: z.string(), city: z.string() }), floor: z.int().nullable() }),
  ],
  ["Invent prices for two things sold by", z.object({ prices: z.record(z.string(), z.number()) })],
  ["Invent an email address and an opening date for", z.object({ email: z.email(), opened: z.iso.date() })],
  [
    "Accept or reject a proposal for",
    z.discriminatedUnion("verdict", [
      z.object({ verdict: z.literal("accept") }),
      z.object({ verdict: z.literal("reject"), why: z.string() }),
    ]),
  ],
];

async function measure(schema_mode: boolean): Promise<void> {
  const start = performance.now();
  const tally = { valid: 0, atOnce: 0, calls: 0 };
  for (const [task, schema] of shapes) {
    for (const subject of subjects) {
      class Request extends Action {
        override async run(ctx: ActionContext): Promise<void> {
          await ctx.ask(`${task} ${subject}.`, { schema });
        }
      }
      const team = new Team({ storage: false, config: { llm: { schema_mode, max_token: 256 } } });
      try {
        await team.hire(new Role({ name: "Assistant", actions: [Request] })).run({ idea: task });
        tally.valid += 1;
        tally.atOnce += Number(team.usage.calls === 1);
      } catch (error) {
        if (
          !(error instanceof TroupeError) ||
          !["INVALID_ANSWER", "OUTPUT_CUT_OFF", "EMPTY_ANSWER"].includes(error.code)
        )
          throw error;
        console.error(`  ${task} ${subject}: ${error.code}`);
      }
      tally.calls += team.usage.calls;
    }
  }
  const seconds = Math.round((performance.now() - start) / 1000);
  console.log(
    `schema_mode ${schema_mode}: ${tally.valid} of 50 valid, ${tally.atOnce} at the first try, ${tally.calls} calls, ${seconds} s`,
  );
}

for (const mode of [true, false])
  if (process.argv[2] === undefined || process.argv[2] === String(mode)) await measure(mode);
