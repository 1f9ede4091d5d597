// Two candidates and a voter, on three configs: one from an action, one from a role, and the global one.
// Here they differ in temperature, so that any model will do. Each could as well name an entry under `models:`.
//   npx troupe run examples/election.ts "Should the town centre be closed to cars?"
import { Action, Role, Team } from "troupe";
import { z } from "zod";

export const idea = "Should the town centre be closed to cars?";

const instruction = "Give the voters your position in two sentences.";
const speakFor = new Action({ name: "SpeakFor", instruction, config: { llm: { temperature: 0.9 } } });
const speakAgainst = new Action({ name: "SpeakAgainst", instruction });
const vote = new Action({
  name: "Vote",
  instruction: "Vote for the candidate who convinced you, and say why in one sentence.",
  output: z.object({ candidate: z.enum(["Avery", "Blake"]), reason: z.string() }),
});

export default new Team().hire([
  // The action's config overrides the role's.
  new Role({
    name: "Avery",
    profile: "Candidate",
    goal: "Argue for yes",
    actions: [speakFor],
    config: { llm: { temperature: 0.1 } },
  }),
  new Role({
    name: "Blake",
    profile: "Candidate",
    goal: "Argue for no",
    actions: [speakAgainst],
    config: { llm: { temperature: 0.4 } },
  }),
  // Both speeches arrive in the same round, so the voter takes one turn.
  new Role({ name: "Val", profile: "Voter", actions: [vote], watch: [speakFor, speakAgainst] }),
]);
