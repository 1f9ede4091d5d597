// Code that is revised until its test cases really pass.
//   npx troupe run examples/patterns/generator-verifier.ts
import { GeneratorVerifier } from "troupe/patterns";

export const idea = {
  task: "Write a function that counts the vowels in a text.",
  testCases: [
    { input: "banana", expected: 3 },
    { input: "Apple", expected: 2 },
    { input: "", expected: 0 },
  ],
};
export default new GeneratorVerifier({ maxRevisions: 2 });
