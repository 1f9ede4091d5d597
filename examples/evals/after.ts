// The second of two prompts for one role. Run the eval of before.ts first.
//   npx troupe eval examples/evals/after.ts examples/evals/cases.csv --scorer exact --baseline storage/evals/before
import { Action, Role } from "troupe";

const answer = new Action({
  name: "Answer",
  instruction: "Reply with the answer alone: one word, or a number in digits. Write no sentence and no full stop.",
});

export default new Role({ name: "Quinn", profile: "Quiz player", actions: [answer] });
