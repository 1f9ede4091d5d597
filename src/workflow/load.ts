import { existsSync, realpathSync } from "node:fs";
import { basename, dirname, extname, isAbsolute, join, resolve } from "node:path";
import { z } from "zod";
import type { UserOptions } from "../agent/middleware/user-values.js";
import { parseYamlFile } from "../config/yaml-file.js";
import { throwIfInvalid } from "../graph/execution.js";
import { functionSchema } from "../graph/schemas.js";
import { defaultRegistry } from "../tools/registry.js";
import { type Tool, toolSchema } from "../tools/tool.js";
import { messageOf } from "../util/errors.js";
import { copyJson } from "../util/json.js";
import { check, checkOptions } from "../util/validate.js";
import { toolsWith } from "./chatdev/tools/bind.js";
import { compileWorkflow } from "./compile.js";
import type { CompiledWorkflow, EdgeCondition, EdgeProcessor, GraphOrigin, LoadContext } from "./compiled-workflow.js";
import { entriesOf, type Item } from "./file/item.js";
import { findField, Reader } from "./file/read.js";
import { LimitError, Report, type SourceLocation } from "./file/report.js";
import { fileSchema, type GraphSpec, graphSchema } from "./file/schema.js";
import { readSource } from "./file/source.js";
import { ExternalVariables, Vars } from "./file/variables.js";
import { Workflow } from "./workflow.js";

/** The options of `loadWorkflow`. */
export interface WorkflowOptions extends Pick<UserOptions, "use"> {
  /** Values for `${NAME}`. They override the files' own `vars`, the environment and `.env`. */
  readonly vars?: Readonly<Record<string, unknown>>;
  /** Tools that the file can name, besides the built-in and the registered ones. A tag is a group, as in `tag:All`. */
  readonly tools?: readonly Tool[];
  /** Functions that the file can name as the condition of an edge. */
  readonly conditions?: Readonly<Record<string, EdgeCondition>>;
  /** Functions that the file can name to transform the messages on an edge. */
  readonly processors?: Readonly<Record<string, EdgeProcessor>>;
  /** The maximum number of rounds of a loop. A run option overrides it. */
  readonly n_round?: number;
}

const optionsSchema = z.object({
  vars: z
    .record(z.string().regex(/^\w+$/), z.unknown(), "expected values by names of letters, digits and _")
    .optional(),
  tools: z.array(toolSchema).optional(),
  conditions: z.record(z.string(), functionSchema).optional(),
  processors: z.record(z.string(), functionSchema).optional(),
  n_round: z.int().positive().optional(),
  use: z.unknown().optional(),
});
const newestVersion = [0, 4] as const;
const maxSubgraphDepth = 20;

/** Loads a workflow in ChatDev 2.0's format, with its subgraphs. It throws `INVALID_GRAPH` with all the problems found. */
export async function loadWorkflow(path: string, options: WorkflowOptions = {}): Promise<Workflow> {
  check(z.string().min(1), path, "The path of loadWorkflow()");
  return toWorkflow(path, readWorkflow(path, options), options);
}

/** Makes a workflow of what `readWorkflow` gave. It throws if that has an error. */
export function toWorkflow(path: string, read: ReturnType<typeof readWorkflow>, options: WorkflowOptions): Workflow {
  const { main, loadContext, findings: located } = read;
  const findings = located.map(({ pointer: _, ...finding }) => finding);
  throwIfInvalid(path, findings);
  const { workflow, graph } = main as NonNullable<typeof main>;
  const name = basename(path, extname(path)).replace(/[^\p{L}\p{N}_-]+/gu, "_");
  return new Workflow({
    use: options.use,
    name,
    workflow,
    findings,
    checks: loadContext.checks,
    n_round: options.n_round,
    instruction: graph.initial_instruction && loadContext.scrub(graph.initial_instruction),
  });
}

/** How the studio and its editor read a workflow. */
export interface ReadOptions {
  /** In place of the file's own. */
  readonly text?: string;
  /** Throws for a subgraph's file or a skill's folder that may not be read. */
  checkFile?(file: string): void;
  /** Leaves the values of the caller's and the environment's variables out. */
  readonly masksVariables?: boolean;
  /** The names among `vars` that count as the file's own text: neither the user's key, nor their choice of a host. */
  readonly untrusted?: readonly string[];
  /** `vars` are for other workflows too, so an unused one is no mistake. */
  readonly sharesVars?: boolean;
  /** With no `graph` key, the file is read as a subgraph. */
  readonly mayBeSubgraph?: boolean;
}

/** Reads and compiles a workflow, and runs nothing. */
export function readWorkflow(path: string, options: WorkflowOptions, how: ReadOptions = {}) {
  checkOptions(optionsSchema, options, "loadWorkflow()");
  const { vars = {}, tools = [], conditions = {}, processors = {} } = options;
  const report = new Report();
  const external = new ExternalVariables(copyJson(vars, "vars"), how.masksVariables, how.untrusted);
  const loadContext: LoadContext = {
    report,
    scrub: external.secrets.scrub,
    folder: resolve(dirname(path)),
    checkFile: how.checkFile,
    tools: toolsWith([...defaultRegistry.tools, ...tools]),
    conditions: new Map(Object.entries(conditions)),
    processors: new Map(Object.entries(processors)),
    checks: [({ run }) => run.secrets.addAll(external.secrets, external.ownSecrets)],
  };
  const whole: SourceLocation = { item: { file: path, line: 1, value: null } };

  /** `includedBy` has the real paths of the files that include this one. */
  function load(
    file: string,
    from: SourceLocation,
    includedBy: readonly string[],
    parent?: Vars,
  ): { workflow: CompiledWorkflow; graph: GraphSpec } | undefined {
    let root: Item | undefined;
    try {
      if (parent) how.checkFile?.(file);
      root = readSource(file, parseYamlFile(file, "workflow", parent ? undefined : how.text), report);
    } catch (error) {
      if (error instanceof LimitError) throw error;
      report.error(from, "INVALID_FILE", messageOf(error));
    }
    if (!root) return undefined;
    const own = findField(entriesOf(root), "vars");
    const variables = new Vars(entriesOf(own), parent, external, report);
    const origin = parent || (how.mayBeSubgraph && !findField(entriesOf(root), "graph")) ? "file" : "root";
    const graph = graphIn(root, own, variables, origin, report);
    if (!graph) return undefined;
    const within = [...includedBy, existsSync(file) ? realpathSync(file) : file];
    const loaded = new Map<string, CompiledWorkflow | undefined>();

    const loadSubgraph = (config: { readonly path: string }): CompiledWorkflow | undefined => {
      const location = report.at(config, "path");
      const written = config.path.replaceAll("\\", "/");
      // ChatDev looks in the folder of all workflows too, and in the project's, which is the one above that.
      const bases = [dirname(file), dirname(path), "yaml_instance", ".", join(dirname(path), "..")];
      const found = bases.map((base) => (isAbsolute(written) ? written : join(base, written))).find(existsSync);
      if (!found)
        return report.error(
          location,
          "INVALID_FILE",
          `there is no subgraph file ${config.path}. Give its path from ${dirname(file)}.`,
        );
      if (within.includes(realpathSync(found)))
        return report.error(
          location,
          "CYCLE",
          `the subgraph ${config.path} includes itself, so it would never end. To repeat it, put it into a loop.`,
        );
      if (within.length > maxSubgraphDepth)
        report.refuse(location.item, `subgraphs are nested over the limit of ${maxSubgraphDepth} files.`);
      if (!loaded.has(found)) loaded.set(found, load(found, location, within, variables)?.workflow);
      return loaded.get(found);
    };
    return { workflow: compileWorkflow(graph, origin, { ...loadContext, loadSubgraph }), graph };
  }

  let main: ReturnType<typeof load>;
  try {
    main = load(path, whole, []);
  } catch (error) {
    if (!(error instanceof LimitError)) throw error;
  }
  for (const name of main && !how.sharesVars ? external.unused : [])
    report.warn(whole, "UNKNOWN_NAME", `the variable ${name} was given, but nothing uses it. Check its spelling.`);
  const findings = report.findings.map((finding) => ({
    ...finding,
    pointer: report.pointerOf(finding),
    message: loadContext.scrub(finding.message),
    ...(finding.node && { node: loadContext.scrub(finding.node) }),
  }));
  return { main, loadContext, findings, usesVariables: external.isUsed };
}

/** The graph of a file. A subgraph's file may leave out the `graph` key. */
function graphIn(
  root: Item,
  vars: Item | undefined,
  variables: Vars,
  origin: GraphOrigin,
  report: Report,
): GraphSpec | undefined {
  const reader = new Reader(report);
  const entries = entriesOf(root);
  if (vars && !(vars.value instanceof Map))
    report.error({ item: vars }, "INVALID_VALUE", 'vars must be a map of indented "NAME: value" lines.');
  const substitute = (keeps: (item: Item) => boolean): Item =>
    variables.fill({ ...root, value: new Map([...entries].filter(([, item]) => keeps(item))) });
  const version = findField(entries, "version");
  const [major = 0, minor = 0] = (
    (version && reader.read(z.string(), variables.fill(version)))?.match(/\d+/g) ?? []
  ).map(Number);
  if (version && (major - newestVersion[0] || minor - newestVersion[1]) > 0) {
    const what = `its version is newer than ${newestVersion.join(".")}, the newest that Troupe knows.`;
    report.warn(
      { item: version },
      "UNSUPPORTED",
      `${what} It is read as that. If keys are reported as unknown, upgrade Troupe.`,
    );
  }
  if (findField(entries, "graph"))
    return reader.read(
      fileSchema,
      substitute((item) => item !== vars),
    )?.graph;
  if (origin === "file" && findField(entries, "nodes"))
    return reader.read(
      graphSchema,
      substitute((item) => item !== vars && item !== version),
    );
  const hint = findField(entries, "nodes")
    ? 'Put "graph:" above its nodes, and indent them.'
    : 'A workflow has "graph:", with start, nodes and edges indented under it.';
  return report.error({ item: root }, "MISSING_FIELD", `graph is missing. ${hint}`);
}
