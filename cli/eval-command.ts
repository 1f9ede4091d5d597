import type { Command } from "commander";

export function addEvalCommand(_program: Command, _exitWith: (code: number) => void): void {}
