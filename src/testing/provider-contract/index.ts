import { z } from "zod";
import type { Provider } from "../../llm/provider.js";
import { check, checkOptions } from "../../util/validate.js";
import { answerCases } from "./answer-cases.js";
import { type Feature, optionalFeatures } from "./case.js";
import { Exchange } from "./exchange.js";
import { failureCases } from "./failure-cases.js";
import type { StartStandIn } from "./stand-in.js";

/** One test, for any test runner. */
export interface ContractCase {
  readonly name: string;
  /** Rejects if the provider breaks the contract. */
  readonly run: () => Promise<void>;
}

/** The options of `providerContract`. */
export interface ProviderContractOptions {
  /** What the provider's API does not have. Those cases are left out, as are tools and files unless it takes them. */
  readonly without?: readonly ("reasoning" | "signatures" | "usage" | "cache" | "refusals" | "schemas" | "images")[];
}

const optionsSchema = z.object({ without: z.array(z.enum(optionalFeatures)).optional() });
const standInSchema = z.object({ requests: z.array(z.unknown()) });

/** Returns the tests that every provider must pass. Each one starts its own mock server, and closes it. */
export function providerContract(
  provider: Provider,
  startStandIn: StartStandIn,
  options: ProviderContractOptions = {},
): ContractCase[] {
  check(z.object({ complete: z.function() }), provider, "providerContract() provider");
  check(z.function(), startStandIn, "providerContract() startStandIn");
  const missing = new Set<Feature>(checkOptions(optionsSchema, options, "providerContract()").without);
  if (!provider.takesTools) missing.add("tools");
  if (!provider.takesFiles) missing.add("files");

  return [...answerCases, ...failureCases]
    .filter(({ needs = [] }) => !needs.some((feature) => missing.has(feature)))
    .map((contractCase) => ({
      name: contractCase.name,
      async run() {
        const standIn = await startStandIn(structuredClone(contractCase.reply));
        try {
          check(standInSchema, standIn, "The stand-in");
          await contractCase.check(new Exchange(provider, standIn));
        } finally {
          await standIn?.close?.();
        }
      },
    }));
}
