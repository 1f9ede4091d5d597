import type { Command } from "commander";

export function addServeCommand(_program: Command, _exitWith: (code: number) => void): void {}
