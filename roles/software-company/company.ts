import type { CompanySettings } from "../../actions/job.js";
import { Team, type TeamOptions, TroupeError } from "../../src/index.js";
import { Architect, Engineer, ProductManager, ProjectManager, QaEngineer, splitSettings } from "./roles.js";

/** The names of the software company's five roles. */
export type CompanyRoleName = "ProductManager" | "Architect" | "ProjectManager" | "Engineer" | "QaEngineer";

const staff = { ProductManager, Architect, ProjectManager, Engineer, QaEngineer } satisfies Record<
  CompanyRoleName,
  unknown
>;

/** The options of `softwareCompany`: those of a team, and the company's settings. */
export interface SoftwareCompanyOptions extends TeamOptions, CompanySettings {
  /** The roles that are filled by humans. */
  readonly people?: readonly CompanyRoleName[];
}

/** A team of all five roles. The last message of its run is the report. */
export function softwareCompany(options: SoftwareCompanyOptions = {}): Team {
  const [settings, { people = [], ...teamOptions }] = splitSettings(options);
  const loose = (name: string): string =>
    String(name)
      .toLowerCase()
      .replace(/[\s_-]/g, "");
  const chosen = [people].flat().map(loose);
  const unknown = [people].flat().find((name) => !Object.keys(staff).map(loose).includes(loose(name)));
  if (unknown !== undefined)
    throw new TroupeError(
      "INVALID_ARGUMENT",
      `The software company has no role "${unknown}". It has ${Object.keys(staff).join(", ")}.`,
    );
  return new Team(teamOptions).hire(
    Object.entries(staff).map(
      ([name, Kind]) =>
        new Kind({ ...settings, planning: options.planning ?? "auto", is_human: chosen.includes(loose(name)) }),
    ),
  );
}
