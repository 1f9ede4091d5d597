import { describe } from "vitest";
import { backends } from "../../src/tools/sandbox/backends/index.js";
import { sandboxContract } from "../support/sandbox-contract.js";

// sandbox-runtime.slow.test.ts runs the contract for that one.
const quick = backends.filter(({ name }) => name !== "sandbox-runtime");

describe.each(quick)("the $name backend", (backend) => sandboxContract(backend));
