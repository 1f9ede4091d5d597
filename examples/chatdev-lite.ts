// A software company as a graph. It writes a program and its manual to workspace/project, and runs it in the sandbox.
//   npx troupe run examples/chatdev-lite.ts "Print the first ten prime numbers"
import { ChatDevLite } from "troupe/roles";

export const idea = "Print the first ten prime numbers";
export default new ChatDevLite();
