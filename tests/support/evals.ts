import { Action, Role } from "troupe";
import { readRows } from "troupe/evals";
import { scriptedModel } from "troupe/testing";

/** A role that asks its model once, with this instruction after the input. */
export const asker = (instruction = "Answer.", options = {}) =>
  new Role({ name: "Ann", actions: [new Action({ name: "Answer", instruction })], ...options });

/** Cases c1, c2 and so on, with the inputs q1, q2 and the answers a1, a2. */
export const numbered = (count) =>
  Array.from({ length: count }, (_, at) => ({ id: `c${at + 1}`, input: `q${at + 1}`, expected: `a${at + 1}` }));

export const numberIn = (prompt) => Number(/q(\d+)/.exec(prompt)?.[1]);

/** A model that gives the expected answer of each of those cases. */
export const knowing = (llm = {}) => scriptedModel(({ prompt }) => `a${numberIn(prompt)}`, llm);

/** A model whose every answer is a new one. */
export function sampling(llm = {}, prefix = "s") {
  let count = 0;
  return scriptedModel(() => `${prefix}${++count}`, llm);
}

export const rowsOf = ({ storage }) => [...readRows(storage)];
export const column = (report, name) => rowsOf(report).map((row) => row[name]);
