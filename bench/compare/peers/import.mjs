import assert from "node:assert/strict";
import { measure, report } from "../work.mjs";

const [exported, figures] = await measure(() => import(process.argv[2]));
assert.notEqual(Object.keys(exported).length, 0);
report(figures);
