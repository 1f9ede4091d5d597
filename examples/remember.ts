// A role that remembers an earlier run. Run it twice:
//   npx tsx examples/remember.ts "My dog is called Biscuit."
//   npx tsx examples/remember.ts "What is my dog called?"
// `npx troupe memory Ada` then lists what it has kept.
import { Action, Role } from "troupe";

const reply = new Action({ name: "Reply", instruction: "Reply to the user in one sentence." });
const assistant = new Role({ name: "Ada", profile: "Assistant", actions: [reply], longTermMemory: true });

console.log((await assistant.run(process.argv[2] ?? "What is my dog called?"))?.content);
