export { ChatDevLite, type ChatDevLiteOptions } from "./chatdev-lite/graph.js";
export { DataInterpreter, type DataInterpreterOptions } from "./data-interpreter/role.js";
export { type CompanyRoleName, type SoftwareCompanyOptions, softwareCompany } from "./software-company/company.js";
export {
  Architect,
  type CompanyRoleOptions,
  type Employee,
  Engineer,
  ProductManager,
  ProjectManager,
  QaEngineer,
} from "./software-company/roles.js";
export { TeamLeader, type TeamLeaderOptions } from "./team-leader/role.js";
