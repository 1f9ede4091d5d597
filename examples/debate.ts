// A debate by direct address. Neither side watches the other: being addressed is what wakes them.
// They would go on for ever, so give a limit:
//   npx troupe run examples/debate.ts "Tabs are better than spaces" --n-round 4
import { Action, Role, Team, UserRequirement } from "troupe";

export const idea = "Tabs are better than spaces";

const speakTo = (opponent: string): Action =>
  new Action({ name: "Speak", instruction: "Make your next point in two sentences.", send_to: opponent });

export default new Team().hire([
  new Role({ name: "Pia", goal: "Argue for the motion", actions: [speakTo("Cal")], watch: [UserRequirement] }),
  new Role({ name: "Cal", goal: "Argue against the motion", actions: [speakTo("Pia")], watch: [] }),
]);
