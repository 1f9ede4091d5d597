import { storeContract } from "troupe/testing";
import { test } from "vitest";
import { valuesIn as valuesInJournal } from "../../src/testing/store-contract/case.js";

export { identity as run, save as saved, snapshotOf } from "../../src/testing/store-contract/case.js";
export const valuesIn = ({ journal }) => valuesInJournal(journal);

export function testContract(connect, options?) {
  for (const { name, run } of storeContract(connect, options)) test(name, run);
}
