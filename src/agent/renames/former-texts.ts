import { type Renames, renamedPairs } from "../../run/recovery/renames.js";
import type { Actor } from "../action.js";
import type { AgentRequest, RequestIdentity } from "../request-key.js";
import { handoffToolName } from "../tool-calls/handoff-offer.js";

// A new name in today's text may stand where the old one did, or may be an ordinary word, as "Write" is in an
// instruction. So these are only candidates. The caller takes one only if the saved run has its hash or name.

const maxCandidates = 1024;
const contextLength = 40;

/** For each of today's names, what a saved text may have in its place. */
export type FormerNames = ReadonlyMap<string, readonly string[]>;

/** Makes a value again, with `edit` applied to its texts. A label is a text that holds only names. */
type Rewrite<T> = (edit: (text: string, isLabel?: boolean) => string) => T;

interface Mention {
  /** The most likely first. */
  readonly choices: readonly string[];
  /** Those of lower rank are less certain, and are varied first. */
  readonly rank: number;
  chosen: string;
}

export function formerNames(renames: Renames, roles: readonly Actor[]): FormerNames {
  const names = new Map<string, string[]>();
  const add = (today: string, ...former: string[]): unknown =>
    names.set(today, [...(names.get(today) ?? []), ...former]);
  for (const [from, to] of renamedPairs(renames)) {
    add(to, from);
    add(handoffToolName(to), handoffToolName(from));
    // A prompt leaves out a profile that equals the name.
    const profile = roles.find(({ name }) => name === to)?.profile;
    if (profile === to) add(to, `${from}, the ${to}`, `${from} (${to})`);
    if (profile === from) for (const today of [`${to}, the ${from}`, `${to} (${from})`]) add(today, from);
  }
  return names;
}

/** Matches any of these as a whole word. Only ASCII letters join a word, since some scripts have no spaces. */
export function wordPattern(words: Iterable<string>): RegExp {
  const escaped = [...words]
    .sort((a, b) => b.length - a.length)
    .map((word) => word.replace(/[$()*+.?[\\\]^{|}]/g, "\\$&"));
  return new RegExp(`(?<![A-Za-z\\d])(?:${escaped.join("|")})(?![A-Za-z\\d])`, "g");
}

/** What the name of a step may have been. */
export function formerStepNames(name: string, names: FormerNames): Iterable<string> {
  return candidates((edit) => edit(name), names, []);
}

/** What a request of this role may have been. */
export function formerRequests(
  { identity, toolRounds }: AgentRequest,
  names: FormerNames,
  role: Actor | undefined,
): Iterable<RequestIdentity> {
  const { prompt, schema } = identity;
  const schemaText = schema && JSON.stringify(schema);
  const rewrite: Rewrite<RequestIdentity> = (edit) => ({
    ...identity,
    prompt: prompt.map((part) => {
      // Of a remembered message, only the line that names its sender has changed.
      const isMessage = part.remembered !== undefined;
      const end = !isMessage ? Infinity : part.role === "user" ? part.content.indexOf("\n") + 1 : 0;
      const content = edit(part.content.slice(0, end), isMessage) + part.content.slice(end);
      const cue = part.cue && edit(part.cue);
      return content === part.content && cue === part.cue ? part : { ...part, content, cue };
    }),
    schema: schemaText ? parseOr(edit(schemaText), schema) : undefined,
    toolTrail: toolRounds?.trailWith(edit),
  });
  const instructions = role?.actions.flatMap(({ instruction }) => instruction ?? []) ?? [];
  const contents = role?.memory.get().map(({ content }) => content) ?? [];
  return candidates(rewrite, names, [...instructions, ...contents]);
}

/** A name with a quote in it may break the JSON. */
function parseOr(json: string, fallback: object | undefined): object | undefined {
  try {
    return JSON.parse(json);
  } catch {
    return fallback;
  }
}

/** The most likely first. A mention that is part of one of the `unchanged` texts has probably not changed either. */
function* candidates<T>(rewrite: Rewrite<T>, names: FormerNames, unchanged: readonly string[]): Iterable<T> {
  if (names.size === 0) return;
  const pattern = wordPattern(names.keys());
  // Mentions with the same text around them change together.
  const mentions = new Map<string, Mention>();
  function edit(text: string, isLabel = false): string {
    return text.replace(pattern, (name: string, at: number) => {
      const before = text.slice(Math.max(0, at - contextLength), at).replace(/.*\n/s, "");
      const rest = text.slice(at, at + name.length + contextLength).replace(/\n.*/s, "");
      const key = `${isLabel} ${before.length} ${before}${rest}`;
      const known = mentions.get(key);
      if (known) return known.chosen;
      const former = names.get(name) ?? [];
      const isWord = !isLabel && unchanged.some((each) => each.includes(before + rest));
      const choices = isWord ? [name, ...former] : [...former, name];
      mentions.set(key, { choices, rank: isWord ? 2 : isLabel ? 1 : 0, chosen: choices[0] as string });
      return choices[0] as string;
    });
  }

  yield rewrite(edit);
  const varied = [...mentions.values()].sort((a, b) => a.rank - b.rank);
  const count = varied.reduce((product, { choices }) => Math.min(product * choices.length, maxCandidates), 1);
  for (let number = 1; number < count; number++) {
    let rest = number;
    for (const mention of varied) {
      mention.chosen = mention.choices[rest % mention.choices.length] as string;
      rest = Math.floor(rest / mention.choices.length);
    }
    yield rewrite(edit);
  }
}
