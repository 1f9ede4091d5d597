// One role, with no team.
//   npx tsx examples/one-role.ts "What is a mutex?"
import { Action, Role } from "troupe";

const explain = new Action({ name: "Explain", instruction: "Explain this in two plain sentences." });
const teacher = new Role({ name: "Tess", profile: "Teacher", actions: [explain] });

const reply = await teacher.run(process.argv[2] ?? "What is a mutex?");
console.log(reply?.content);
