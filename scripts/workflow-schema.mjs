// Writes workflow.schema.json from the built zod schema. A test fails when the two differ.
import { writeFileSync } from "node:fs";
import { workflowJsonSchema } from "../dist/src/workflow/file/json-schema.js";

writeFileSync(new URL("../workflow.schema.json", import.meta.url), `${JSON.stringify(workflowJsonSchema())}\n`);
