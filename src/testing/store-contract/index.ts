import { z } from "zod";
import { type Store, storeSchema } from "../../store/store.js";
import { newId } from "../../util/ids.js";
import { check, checkOptions } from "../../util/validate.js";
import type { ContractCase } from "../provider-contract/index.js";
import { Subject } from "./case.js";
import { lockCases } from "./lock-cases.js";
import { runCases } from "./run-cases.js";

/** The options of `storeContract`. */
export interface StoreContractOptions {
  /** Leaves out the cases for `lock` and `interrupt`, which only threads need. */
  readonly without?: readonly "lock"[];
}

const optionsSchema = z.object({ without: z.array(z.literal("lock")).default([]) });

/**
 * The tests that every store must pass. Each call of `connect` opens the same store, as another process would. It need
 * not be empty: each test uses names of its own, and deletes its runs.
 */
export function storeContract(connect: () => Store, options: StoreContractOptions = {}): ContractCase[] {
  check(z.function(), connect, "storeContract() connect");
  const { without } = checkOptions(optionsSchema, options, "storeContract()");
  const checkedConnect = (): Store => check(storeSchema, connect(), "The result of connect()");
  return [...runCases, ...lockCases]
    .filter(({ needs }) => !needs || !without.includes(needs))
    .map((contractCase) => ({
      name: contractCase.name,
      async run() {
        const subject = new Subject(checkedConnect, `contract-${newId()}-`);
        await contractCase.check(subject).finally(() => subject.cleanUp());
      },
    }));
}
