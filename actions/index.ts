export type { Evidence } from "./checks/evidence.js";
export { Deliver } from "./deliver.js";
export type { Bug, Code, Design, Fix, Prd, Project, Report, Tasks, TestRun, Tests } from "./documents.js";
export { ReportBug, RunTests } from "./run-tests.js";
export { FixBug, ReviewCode, WriteCode } from "./write-code.js";
export { WriteDesign } from "./write-design.js";
export { type CompanyActionOptions, WritePRD } from "./write-prd.js";
export { WriteTasks } from "./write-tasks.js";
export { FixTests, WriteTests } from "./write-tests.js";
