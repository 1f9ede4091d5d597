import { type Command, Option } from "commander";
import * as flags from "./flags.js";

export function addServeCommand(program: Command, exitWith: (code: number) => void): void {
  flags
    .addBudgetFlags(program.command("serve"), "each exchange")
    .description("serve a team, a graph or a workflow to useChat, AG-UI, OpenAI and MCP clients")
    .argument("<file>", "a .yaml workflow, or a module whose default export is Threads, a team, a role or a graph")
    .option("--port <port>", "0 takes any that is free", flags.numberParser(/^\d{1,5}$/, "a port, such as 8080"), 4141)
    .option("--host <address>", "the address to listen on; any but loopback needs authentication", "127.0.0.1")
    .addOption(new Option("--token <token>", "the bearer token that clients must send").env("TROUPE_TOKEN"))
    .option("--stdio", "serve MCP alone, on standard input and output")
    .option("--role <name>", "a role whose messages the user gets; may be repeated (default: all)", flags.collect)
    .addOption(flags.storeOption())
    .option(...flags.varFlag)
    .option(...flags.functionsFlag)
    .option(...flags.networkFlag)
    .option(...flags.unsandboxedFlag)
    .option(...flags.mcpFlag)
    .action(async (file, options) => exitWith(await (await import("./serve.js")).serve(file, options)));
}
