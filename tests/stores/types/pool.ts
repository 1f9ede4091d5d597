// Type assertions, which `npm run typecheck` compiles and nothing runs.
import pg from "pg";
import type { Store } from "../../../src/index.js";
import { postgresStore } from "../../../src/stores/index.js";

postgresStore(new pg.Pool()) satisfies Store;
// @ts-expect-error one connection cannot hold the transactions of several runs
postgresStore(new pg.Client());
