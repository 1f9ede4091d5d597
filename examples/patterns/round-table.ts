// A discussion, and its summary.
//   npx troupe run examples/patterns/round-table.ts "Should we rewrite the billing service?"
import { RoundTable } from "troupe/patterns";

export const idea = "Should we rewrite the billing service?";
export default new RoundTable({
  rounds: 2,
  members: [
    { name: "Priya", role: "Product manager, who minds what customers need" },
    { name: "Arno", role: "Architect, who minds what it costs to maintain" },
  ],
});
