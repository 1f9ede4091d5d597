import { company } from "./company.js";
import { singleCall } from "./single-call.js";
import { toolLoop } from "./tool-loop.js";

export const arms = { single: singleCall, loop: toolLoop, company };
export type ArmName = keyof typeof arms;
export const armNames = Object.keys(arms) as ArmName[];
export const titles: Record<ArmName, string> = { single: "Single call", loop: "Tool loop", company: "Company" };
