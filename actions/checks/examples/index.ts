export { assertsIn } from "./asserts.js";
export { describeResult, type Example, type ExampleResult, evidenceOf, exampleSchema } from "./example.js";
export { examplesByRule, examplesIn } from "./read.js";
export { runExamples } from "./run.js";
export { testFileOf } from "./test-file.js";
