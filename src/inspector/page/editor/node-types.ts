import {
  ArrowDownToDot,
  Bot,
  Box,
  Code,
  type LucideIcon,
  Repeat,
  TextQuote,
  Timer,
  User,
  Workflow,
} from "lucide-react";

const looks = new Map<string, readonly [icon: LucideIcon, hue: number]>([
  ["agent", [Bot, 275]],
  ["human", [User, 45]],
  ["python", [Code, 165]],
  ["subgraph", [Workflow, 235]],
  ["literal", [TextQuote, 340]],
  ["passthrough", [ArrowDownToDot, -1]],
  ["loop_counter", [Repeat, 200]],
  ["loop_timer", [Timer, 200]],
]);

/** The icon and the colour of a type of node. */
export const lookOf = (type: string) => looks.get(type) ?? ([Box, -1] as const);
