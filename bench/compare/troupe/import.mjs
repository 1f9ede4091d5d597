import assert from "node:assert/strict";
import { measure, report } from "../work.mjs";

const [{ Team }, figures] = await measure(() => import("troupe"));
assert.equal(typeof Team, "function");
report(figures);
