import { messageOf } from "../util/errors.js";
import type { Loading } from "./chart.js";
import type { Spot } from "./file/report.js";
import { PythonPattern } from "./regex/pattern.js";

interface Matching {
  readonly pattern: string;
  readonly group?: string;
  readonly case_sensitive: boolean;
  readonly multiline: boolean;
  readonly dotall: boolean;
}

/** Undefined if the pattern is no good, which has then been reported. */
export function patternAt(
  spot: Spot,
  source: string,
  flags: ConstructorParameters<typeof PythonPattern>[1],
  { report }: Loading,
): PythonPattern | undefined {
  const doubled = /(?<!\\)\\\\[sdw]/i.exec(source)?.[0];
  if (doubled) {
    const remedy = `If you meant ${doubled.slice(1)}, write one backslash: only double quotes in YAML need two.`;
    report.warn(
      spot,
      "INVALID_VALUE",
      `${doubled} in this pattern matches a backslash and the letter ${doubled[2]}. ${remedy}`,
    );
  }
  try {
    return new PythonPattern(source, flags);
  } catch (error) {
    return report.error(spot, "INVALID_VALUE", messageOf(error));
  }
}

/** Finds the values of a `pattern` and its `group` in a text. */
export function matcherOf(config: Matching, loading: Loading): (text: string, most?: number) => string[] {
  const { report } = loading;
  const flags = { ignoreCase: !config.case_sensitive, multiline: config.multiline, dotAll: config.dotall };
  const pattern = patternAt(report.at(config, "pattern"), config.pattern, flags, loading);
  const isKnown = config.group === undefined || pattern?.hasGroup(config.group) !== false;
  if (!isKnown) {
    const problem = `the pattern has no group "${config.group}", so the whole match is taken. Name one that it has.`;
    report.warn(report.at(config, "group"), "INVALID_VALUE", problem);
  }
  return (text, most) => pattern?.values(text, isKnown ? config.group : undefined, most) ?? [];
}
