import { z } from "zod";
import { check } from "../util/validate.js";
import { type Edge, functionsAdvice, type LoadContext, type Node } from "./compiled-workflow.js";
import type { SourceLocation } from "./file/report.js";
import type { EdgeSpec } from "./file/schema.js";
import { compileMatcher, compilePattern } from "./matcher.js";
import { failureMark, needSandbox } from "./nodes/python.js";
import { saveAndRun } from "./save-and-run.js";

type Keywords = Extract<EdgeSpec["condition"], { type: "keyword" }>["config"];

const saysTrigger = (text: string): boolean => text.toLowerCase().includes("trigger");
const saysStop = (text: string): boolean => /^(stop|done)$/i.test(/verdict\s*:\s*(\w+)/i.exec(text)?.[1] ?? "");
const builtInConditions = new Map<string, boolean | ((text: string) => boolean)>(
  Object.entries({
    true: true,
    false: false,
    always_false: false,
    contains_keyword: saysTrigger,
    not_contains_keyword: (text: string) => !saysTrigger(text),
    length_greater_than_5: (text: string) => [...text.slice(0, 12)].length > 5,
    code_fail: (text: string) => text.includes(failureMark),
    code_pass: (text: string) => !text.includes(failureMark),
    should_stop_loop: saysStop,
    need_reflection_loop: (text: string) => !saysStop(text),
  }),
);
const booleanSchema = z.stringbool({ truthy: ["true", "yes", "on"], falsy: ["false", "no", "off"] });
const verdictSchema = z.boolean("expected true or false");
const processedSchema = z.string("expected text, or null to drop the message").nullable();

export function compileEdge(spec: EdgeSpec, to: Node, loadContext: LoadContext): Edge {
  const { item, subject } = loadContext.report.at(spec);
  return {
    to,
    name: `the ${subject} (${item.file}:${item.line})`,
    label: edgeLabel(spec),
    triggers: spec.trigger,
    carries: spec.carry_data,
    keeps: spec.keep_message,
    clears: spec.clear_context,
    clearsKept: spec.clear_kept_context,
    isDynamic: spec.dynamic !== undefined,
    condition: compileCondition(spec, loadContext),
    process: spec.process && compileProcessor(spec.process, loadContext),
  };
}

function edgeLabel({ condition = "true" }: EdgeSpec): string {
  if (typeof condition !== "string" && condition.type === "keyword") {
    const { any, regex, none } = condition.config;
    return [[...any, ...regex].join(" or "), ...none.map((word) => `not ${word}`)].filter(Boolean).join(", ");
  }
  return (typeof condition === "string" ? condition : condition.config.name).replace(/^true$/i, "");
}

function compileCondition(spec: EdgeSpec, loadContext: LoadContext): Edge["condition"] {
  const { condition = "true" } = spec;
  const { report } = loadContext;
  if (typeof condition === "string") return conditionNamed(condition, report.at(spec, "condition"), loadContext);
  if (condition.type === "keyword") return { pure: keywordTest(condition.config, loadContext) };
  return conditionNamed(condition.config.name, report.at(condition.config, "name"), loadContext);
}

function conditionNamed(
  name: string,
  location: SourceLocation,
  { report, conditions }: LoadContext,
): Edge["condition"] {
  const own = conditions.get(name);
  if (own)
    return { recorded: async (text, ctx) => check(verdictSchema, await own(text, ctx), `What ${name} returned`) };
  const known = booleanSchema.safeParse(name).data ?? builtInConditions.get(name);
  if (known === undefined)
    report.unknown(location, "condition", name, [...conditions.keys(), ...builtInConditions.keys()], functionsAdvice);
  return typeof known === "boolean" ? known : { pure: known ?? (() => false) };
}

function keywordTest(config: Keywords, loadContext: LoadContext): (text: string) => boolean {
  const { report } = loadContext;
  if (config.any.length + config.none.length + config.regex.length === 0)
    report.error(
      report.at(config),
      "MISSING_FIELD",
      "its keyword condition has nothing to look for. Fill in any, none or regex.",
    );
  if (config.default)
    report.warn(
      report.at(config, "default"),
      "UNSUPPORTED",
      "default has no effect, as in ChatDev. To pass unless a word is there, use none.",
    );
  const fold = (text: string): string => (config.case_sensitive ? text : text.toLowerCase());
  const [any, none] = [config.any, config.none].map((words) => words.filter(Boolean).map(fold)) as [string[], string[]];
  const patterns = config.regex.flatMap(
    (source, index) =>
      compilePattern(report.at(config.regex, index), source, { ignoreCase: !config.case_sensitive }, loadContext) ?? [],
  );
  return (text) => {
    const folded = fold(text);
    if (none.some((word) => folded.includes(word))) return false;
    if (any.some((word) => folded.includes(word)) || patterns.some((pattern) => pattern.indexIn([text])[0] !== -1))
      return true;
    return config.any.length + config.regex.length === 0;
  };
}

function compileProcessor(
  { type, config }: NonNullable<EdgeSpec["process"]>,
  loadContext: LoadContext,
): Edge["process"] {
  const { report, processors } = loadContext;
  if (type === "regex_extract") {
    const find = compileMatcher(config, loadContext);
    const { multiple, template = "{match}", on_no_match, default_value } = config;
    return {
      pure(text) {
        const values = find(text, multiple ? undefined : 1);
        if (values.length === 0) return { pass: undefined, default: default_value, drop: null }[on_no_match];
        return values.map((value) => template.replaceAll("{match}", () => value)).join("\n");
      },
    };
  }
  const { name } = config;
  const own = processors.get(name);
  if (own)
    return { recorded: async (text, ctx) => check(processedSchema, await own(text, ctx), `What ${name} returned`) };
  if (name === "uppercase_payload") return { pure: (text) => text.toUpperCase() };
  if (name === "code_save_and_run") {
    loadContext.checks.push(needSandbox);
    return { recorded: saveAndRun };
  }
  const names = [...processors.keys(), "uppercase_payload", "code_save_and_run"];
  return report.unknown(report.at(config, "name"), "processor", name, names, functionsAdvice);
}
