import { benchChains, range } from "../../work.mjs";
import { step, workflow } from "./flow.mjs";

await benchChains((stage) => {
  const stepOf = (chain, index) => step(chain + index, () => stage(chain, index));
  const chains = ["a", "b"].map((chain) =>
    range(5)
      .reduce((flow, index) => flow.then(stepOf(chain, index)), workflow(chain))
      .commit(),
  );
  const both = workflow("chains").parallel(chains).commit();
  return async () => (await both.createRun()).start({ inputData: {} });
});
