import type { LucideIcon } from "lucide-react";
import { type ComponentType, createContext } from "react";
import type { MessageView } from "../view.js";
import type { RunModel } from "./state/model.js";

type RunPart = ComponentType<{ model: RunModel }>;

/** What the studio adds to the page of a run. */
export interface RunSlots {
  /** Below the header. */
  readonly Controls?: RunPart;
  /** Among the buttons of each message. */
  readonly MessageTools?: ComponentType<{ model: RunModel; message: MessageView }>;
  /** Further tabs. */
  readonly views?: readonly (readonly [name: string, label: string, icon: LucideIcon, view: RunPart])[];
}

/** The inspector leaves them all empty. */
export const Slots = createContext<RunSlots>({});
