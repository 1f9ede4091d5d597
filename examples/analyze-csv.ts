// The DataInterpreter on a CSV file. It needs Python, and does best with pandas and matplotlib installed.
//   npx troupe run examples/analyze-csv.ts "Which region in sales.csv has the highest total revenue?"
import { copyFileSync, existsSync, mkdirSync } from "node:fs";
import { Team } from "troupe";
import { DataInterpreter } from "troupe/roles";

// Its code sees the workspace and nothing else.
mkdirSync("workspace", { recursive: true });
if (!existsSync("workspace/sales.csv")) copyFileSync(new URL("sales.csv", import.meta.url), "workspace/sales.csv");

export const idea = "Print the total revenue of each region in sales.csv, and draw it as a bar chart.";
export default new Team({ workspace: "workspace" }).hire(new DataInterpreter());
