import { z } from "zod";
import { bugData, testRunData } from "../../actions/documents.js";
import {
  Deliver,
  FixBug,
  FixTests,
  ReportBug,
  ReviewCode,
  RunTests,
  WriteCode,
  WriteDesign,
  WritePRD,
  WriteTasks,
  WriteTests,
} from "../../actions/index.js";
import {
  type CompanySettings,
  canFix,
  jobMessages,
  latestCode,
  latestData,
  readSettings,
  settingsSchema,
} from "../../actions/job.js";
import { type Action, type ActionContext, Role, type RoleOptions, TroupeError } from "../../src/index.js";

/** The options of one role of the software company: those of a role, and the company's settings. */
export interface CompanyRoleOptions extends Omit<RoleOptions, "actions" | "mode" | "maxSteps">, CompanySettings {}

type Next = (new () => Action) | undefined;

/** Splits the options into the company's settings and the rest. */
export function splitSettings<Options extends CompanySettings>(
  options: Options,
): [CompanySettings, Omit<Options, keyof CompanySettings>] {
  const { data, error } = settingsSchema.safeParse(options);
  if (!data)
    throw new TroupeError(
      "INVALID_ARGUMENT",
      `The software company's options are not valid:\n${z.prettifyError(error)}`,
    );
  const rest = Object.entries(options).filter(([key]) => !Object.hasOwn(settingsSchema.shape, key));
  return [data, Object.fromEntries(rest) as Omit<Options, keyof CompanySettings>];
}

/** The base class of the software company's roles. It keeps the company's settings in `state.settings`. */
export abstract class Employee extends Role {
  constructor(usual: RoleOptions, options: CompanyRoleOptions) {
    const [settings, rest] = splitSettings(options);
    // Role does not check a subclass's options, and a misspelled runTests would cost money.
    if (Object.getPrototypeOf(new.target) === Employee) new Role({ name: usual.name, ...rest });
    super({ needsCapableModel: true, ...usual, ...rest });
    this.state = { settings };
  }
}

/** Turns a request into a PRD. */
export class ProductManager extends Employee {
  constructor(options: CompanyRoleOptions = {}) {
    super({ name: "Alice", profile: "Product Manager", actions: [WritePRD] }, options);
  }
}

/** Turns a PRD into a design. */
export class Architect extends Employee {
  constructor(options: CompanyRoleOptions = {}) {
    super({ name: "Bob", profile: "Architect", actions: [WriteDesign], watch: [WritePRD] }, options);
  }
}

/** Turns a design into a task list. */
export class ProjectManager extends Employee {
  constructor(options: CompanyRoleOptions = {}) {
    super({ name: "Eve", profile: "Project Manager", actions: [WriteTasks], watch: [WriteDesign] }, options);
  }
}

/** Writes and reviews the code, and fixes the bugs that are reported. */
export class Engineer extends Employee {
  constructor(options: CompanyRoleOptions = {}) {
    super(
      {
        name: "Alex",
        profile: "Engineer",
        actions: [WriteCode, ReviewCode, FixBug],
        watch: [WriteTasks, ReportBug],
        maxSteps: 2,
      },
      options,
    );
  }

  /** @internal */
  override think(ctx: ActionContext, taken: number): Next {
    if (ctx.news.at(-1)?.cause_by === "ReportBug") return taken === 0 ? FixBug : undefined;
    if (taken === 0) return WriteCode;
    const { codeReview, implement } = readSettings(ctx);
    return codeReview && implement && !latestCode(ctx)?.isStaged ? ReviewCode : undefined;
  }
}

/** Writes and runs tests, sends each failure to whoever must fix it, and in the end commits and reports. */
export class QaEngineer extends Employee {
  constructor(options: CompanyRoleOptions = {}) {
    const actions = [WriteTests, RunTests, ReportBug, FixTests, Deliver];
    super(
      { name: "Edward", profile: "QA Engineer", actions, watch: [WriteCode, ReviewCode, FixBug], maxSteps: 1000 },
      options,
    );
  }

  /** @internal */
  override think(ctx: ActionContext, taken: number): Next {
    const { runTests, implement, maxFixes } = readSettings(ctx);
    switch ((taken === 0 ? ctx.news : ctx.history).at(-1)?.cause_by) {
      case "WriteTests":
      case "FixTests":
      case "FixBug":
        return RunTests;
      case "RunTests": {
        const reported = jobMessages(ctx).filter(({ cause_by }) => cause_by === "ReportBug").length;
        const { status } = latestData(ctx, "RunTests", testRunData) ?? {};
        return status === "failing" && reported < maxFixes && canFix(ctx) ? ReportBug : Deliver;
      }
      case "ReportBug":
        if (latestData(ctx, "ReportBug", bugData)?.inTests) return FixTests;
        // The turn ends, and the report wakes the engineer, if there is one.
        return latestCode(ctx) ? undefined : Deliver;
      case "Deliver":
        return undefined;
      default:
        return runTests && implement ? WriteTests : Deliver;
    }
  }
}
