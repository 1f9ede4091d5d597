import type { Command } from "commander";

export function addStudioCommands(_program: Command, _exitWith: (code: number) => void): void {}
