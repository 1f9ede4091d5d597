import { runTrials } from "../../bench/eval/attempt.js";

/** One arm on one task of `npm run eval`. */
export async function attempt(arm, task, storage, config) {
  const attempts = [];
  await runTrials([{ id: "one", arm, task }], { storage, config, onAttempt: (_, result) => attempts.push(result) });
  return attempts[0];
}
