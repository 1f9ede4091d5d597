import { FolderOpen } from "lucide-react";
import type { RunSlots } from "../slots.js";
import { ForkButton } from "./fork.js";
import { RunControls } from "./run-controls.js";
import { Workspace } from "./workspace.js";

/** The studio's parts of a run's page. */
export const runSlots: RunSlots = {
  Controls: RunControls,
  MessageTools: ForkButton,
  views: [["workspace", "Workspace", FolderOpen, Workspace]],
};
