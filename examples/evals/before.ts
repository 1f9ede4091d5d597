// The first of two prompts for one role. Its eval is the baseline for after.ts.
//   npx troupe eval examples/evals/before.ts examples/evals/cases.csv --scorer exact --storage storage/evals/before
import { Action, Role } from "troupe";

const answer = new Action({ name: "Answer", instruction: "Answer the question briefly." });

export default new Role({ name: "Quinn", profile: "Quiz player", actions: [answer] });
