import { sqliteStore } from "troupe/stores";
import { connector } from "../support/sql-stores.js";
import { testProcesses } from "../support/store-processes.js";

testProcesses({ connect: connector((options) => sqliteStore("runs.db", options)), url: () => "runs.db" });
