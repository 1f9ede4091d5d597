import { messageOf } from "../util/errors.js";
import { PythonPattern } from "./chatdev/regex/pattern.js";
import type { LoadContext } from "./compiled-workflow.js";
import type { SourceLocation } from "./file/report.js";

interface Matching {
  readonly pattern: string;
  readonly group?: string;
  readonly case_sensitive: boolean;
  readonly multiline: boolean;
  readonly dotall: boolean;
}

/** Undefined if the pattern is no good, which has then been reported. */
export function compilePattern(
  location: SourceLocation,
  source: string,
  flags: ConstructorParameters<typeof PythonPattern>[1],
  { report }: LoadContext,
): PythonPattern | undefined {
  const doubled = /(?<!\\)\\\\[sdw]/i.exec(source)?.[0];
  if (doubled) {
    const remedy = `If you meant ${doubled.slice(1)}, write one backslash: only double quotes in YAML need two.`;
    report.warn(
      location,
      "INVALID_VALUE",
      `${doubled} in this pattern matches a backslash and the letter ${doubled[2]}. ${remedy}`,
    );
  }
  try {
    return new PythonPattern(source, flags);
  } catch (error) {
    return report.error(location, "INVALID_VALUE", messageOf(error));
  }
}

/** Finds the values of a `pattern` and its `group` in a text. */
export function compileMatcher(config: Matching, loadContext: LoadContext): (text: string, max?: number) => string[] {
  const { report } = loadContext;
  const flags = { ignoreCase: !config.case_sensitive, multiline: config.multiline, dotAll: config.dotall };
  const pattern = compilePattern(report.at(config, "pattern"), config.pattern, flags, loadContext);
  const isKnown = config.group === undefined || pattern?.hasGroup(config.group) !== false;
  if (!isKnown) {
    const problem = `the pattern has no group "${config.group}", so the whole match is taken. Name one that it has.`;
    report.warn(report.at(config, "group"), "INVALID_VALUE", problem);
  }
  return (text, max) => pattern?.values(text, isKnown ? config.group : undefined, max) ?? [];
}
