// The same team with you as its reviewer.
//   npx troupe run examples/human-review.ts
import codeTeam from "./code-team.js";

export { idea } from "./code-team.js";

export default codeTeam({ humanReviewer: true });
