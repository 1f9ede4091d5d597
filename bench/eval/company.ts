import type { Report } from "troupe/actions";
import { softwareCompany } from "troupe/roles";
import type { Arm } from "./attempt.js";

export const company: Arm = {
  team: (task, options) => softwareCompany({ ...options, projectName: task.name }),
  verdict: (result) => (result.history.at(-1)?.data as Report | undefined)?.status,
};
