import { sqliteStore } from "troupe/stores";
import { describe } from "vitest";
import { testContract } from "../support/stores.js";

describe("the contract", () => testContract(() => sqliteStore("runs.db")));
