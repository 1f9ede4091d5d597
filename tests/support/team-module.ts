import { startServer } from "./server.js";
import { write } from "./teams.js";

export const imports = 'import { Action, Role, Team } from "troupe";\n';
/** A chain of roles, each with one instruction. */
export const chain = (length, file = "team.mjs") =>
  write(
    file,
    `${imports}console.log("a module's own noise");
    const roleAt = (_, n) => new Role({ name: "R" + n, actions: [new Action({ name: "S" + n, instruction: "Step " + n })], watch: [n ? "S" + (n - 1) : "UserRequirement"] });
    export default async () => new Team().hire(Array.from({ length: ${length} }, roleAt));`,
  ) && file;
/** Starts a stand-in model, and names it in config2.yaml. */
export async function model(handle = ({ number }) => `answer ${number}`, llm = {}) {
  const server = await startServer(handle);
  write("config2.yaml", JSON.stringify(server.config(llm)));
  return server;
}
export const resumeCommand = ({ stderr }) => /To resume: troupe (.*)/.exec(stderr)[1].split(" ");
