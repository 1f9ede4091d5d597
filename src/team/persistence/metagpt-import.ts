import { z } from "zod";
import { everyone } from "../../agent/message.js";
import { newId } from "../../util/ids.js";
import { isRecord, tryJson } from "../../util/json.js";
import { check } from "../../util/validate.js";
import { type TeamFile, teamFormat } from "./team-file.js";

export const lostByMetaGpt =
  "This run was saved by MetaGPT, which leaves out the inboxes, the round, the number of calls, work in flight, " +
  "model configs and the instructions of actions. Inboxes were rebuilt from the history, rounds count from 1 " +
  "again, and the action that was interrupted starts over. The original is kept as team.imported.json.";

const messageSchema = z.object({
  id: z.string(),
  content: z.string(),
  instruct_content: z.object({ value: z.unknown() }).nullish(),
  role: z.string(),
  cause_by: z.string(),
  sent_from: z.string(),
  send_to: z.array(z.string()),
});
const roleSchema = z.object({
  name: z.string(),
  profile: z.string(),
  __module_class_name: z.string(),
  addresses: z.array(z.string()),
  actions: z.array(z.object({ name: z.string(), __module_class_name: z.string() })),
  latest_observed_msg: messageSchema.nullish(),
  rc: z.object({
    memory: z.object({ storage: z.array(messageSchema) }),
    state: z.int(),
    watch: z.array(z.string()),
    react_mode: z.string(),
  }),
});
const saveSchema = z.object({
  env: z.object({
    roles: z.record(z.string(), roleSchema),
    history: z.string("expected text, as MetaGPT 0.8 writes it"),
  }),
  idea: z.string(),
  investment: z.number(),
  context: z.object({ cost_manager: z.string() }).optional(),
});
const costSchema = z.object({
  total_prompt_tokens: z.number(),
  total_completion_tokens: z.number(),
  total_cost: z.number(),
});

type SavedMessage = z.infer<typeof messageSchema>;
type SavedRole = z.infer<typeof roleSchema>;

export function isMetaGptSave(json: unknown): boolean {
  return isRecord(json) && "env" in json && !("format" in json);
}

/** A team.json of MetaGPT 0.8 in our form. Its class paths become plain names, and nothing in it is evaluated. */
export function fromMetaGpt(json: unknown): TeamFile {
  const save = check(saveSchema, json, "is not a team.json of MetaGPT 0.8");
  const roles = Object.values(save.env.roles).map((role) => ({
    ...role,
    name: role.name || role.profile,
    memory: memoryOf(role),
  }));
  const history = historyOf(roles, save.env.history);
  const all = new Map([...history, ...roles.flatMap(({ memory }) => memory)].map((message) => [message.id, message]));
  const numbers = new Map([...all.keys()].map((id, index) => [id, index + 1]));
  const rangesOf = (messages: SavedMessage[]): string => messages.map(({ id }) => numbers.get(id)).join(",");

  const classOf = (tag: string): string => tag.replace(/^[\w.]+\.(?=\w+$)/, "");
  const actions = roles.flatMap((role) => role.actions);
  const causeOf = (tag: string): string =>
    actions.find((action) => action.__module_class_name === tag)?.name ?? classOf(tag);
  const ofClass = (tag: string): typeof roles => roles.filter((role) => role.__module_class_name === tag);
  const senderOf = ({ sent_from, role: profile }: SavedMessage): string => {
    const senders = ofClass(sent_from);
    return (senders.find((role) => role.profile === profile) ?? senders[0])?.name ?? classOf(sent_from);
  };

  function convertRole(role: (typeof roles)[number]): TeamFile["roles"][number] {
    const known = new Set(role.memory.map(({ id }) => id));
    const isDirect = ({ send_to }: SavedMessage): boolean =>
      send_to.some((address) => role.addresses.includes(address));
    const unseen = history.filter(
      (message) => !known.has(message.id) && (message.send_to.includes(everyone) || isDirect(message)),
    );
    const waking = unseen.filter((message) => isDirect(message) || role.rc.watch.includes(message.cause_by));
    const news = role.rc.state >= 0 ? role.latest_observed_msg : undefined;
    const taken = role.rc.react_mode === "by_order" ? role.rc.state : 0;
    return {
      name: role.name,
      needs: `the class ${classOf(role.__module_class_name)}`,
      watch: role.rc.watch.map(causeOf),
      actions: role.actions.map(({ name }) => ({ name })),
      memory: rangesOf(news ? role.memory : [...role.memory, ...unseen]),
      inbox: rangesOf(news ? [] : waking),
      turns: news ? 1 : 0,
      turn: news
        ? { round: 1, news: rangesOf([news]), taken, next: role.actions[role.rc.state]?.name, held: rangesOf(unseen) }
        : undefined,
    };
  }

  const converted = roles.map(convertRole);
  const cost = costSchema.safeParse(tryJson(save.context?.cost_manager ?? "")).data;
  const tokens = { inputTokens: cost?.total_prompt_tokens ?? 0, outputTokens: cost?.total_completion_tokens ?? 0 };
  return {
    ...teamFormat,
    ideas: rangesOf(history.filter(({ content }) => content === save.idea).slice(0, 1)),
    run: {
      id: newId(),
      started: new Date().toISOString(),
      status: "new",
      entries: 0,
      budget: { dollars: save.investment },
      spent: { calls: 0, ...tokens, cost: cost?.total_cost ?? 0, unpricedCalls: 0 },
    },
    schedule: "rounds",
    round: converted.some(({ turn }) => turn) ? 1 : 0,
    roles: converted,
    messages: [...all.values()].map((message, index) => ({
      n: index + 1,
      round: index < history.length ? 0 : undefined,
      id: message.id,
      content: message.content,
      data: message.instruct_content?.value,
      role: message.role === "Human" ? "user" : message.role,
      cause_by: causeOf(message.cause_by),
      sent_from: senderOf(message),
      send_to: message.send_to.flatMap((address) =>
        ofClass(address).length > 0 ? ofClass(address).map(({ name }) => name) : [address],
      ),
    })),
  };
}

/** On a failure MetaGPT takes the waking message out of memory. It goes back, ahead of what the turn has made. */
function memoryOf({ rc, latest_observed_msg: latest }: SavedRole): SavedMessage[] {
  const { storage } = rc.memory;
  if (!latest || storage.some(({ id }) => id === latest.id)) return storage;
  const made = rc.react_mode === "by_order" ? Math.max(rc.state, 0) : 0;
  return storage.toSpliced(Math.max(storage.length - made, 0), 0, latest);
}

/** MetaGPT keeps the history as one text, so the messages in it are found among those that the roles remember. */
function historyOf(roles: (SavedRole & { memory: SavedMessage[] })[], text: string): SavedMessage[] {
  const found = new Map<string, [position: number, message: SavedMessage]>();
  const findNext = finderIn(`${text}\n`);
  for (const { rc, actions, memory } of roles) {
    const unpublished =
      rc.react_mode === "by_order" ? actions.slice(0, -1).map((action) => action.__module_class_name) : [];
    for (const message of memory) {
      // A structured message stands there as Python prints it, so only its sender can be matched.
      const bySender = message.instruct_content && !unpublished.includes(message.cause_by);
      const line = `\n${message.role}: ${bySender ? "{" : `${message.content}\n`}`;
      const position = found.has(message.id) ? undefined : findNext(line);
      if (position !== undefined) found.set(message.id, [position, message]);
    }
  }
  return [...found.values()].sort(([a], [b]) => a - b).map(([, message]) => message);
}

/** Finds passages that start with a line break. Equal ones are given their places in turn. */
function finderIn(text: string): (passage: string) => number | undefined {
  const starts = new Map<string, number[]>();
  for (const { 0: line, index } of text.matchAll(/\n[^\n]*/g))
    (starts.get(line) ?? starts.set(line, []).get(line))?.push(index);

  function* placesOf(passage: string): Generator<number, undefined> {
    // Searching all the text for each passage would take quadratic time, so it is found by its rarest whole line.
    const [rarest] = [...passage.matchAll(/\n[^\n]*(?=\n)/g)]
      .map(({ 0: line, index }) => ({ offset: index, places: starts.get(line) ?? [] }))
      .sort((a, b) => a.places.length - b.places.length);
    if (!rarest) for (let at = text.indexOf(passage); at >= 0; at = text.indexOf(passage, at + 1)) yield at;
    else
      for (const place of rarest.places)
        if (place >= rarest.offset && text.startsWith(passage, place - rarest.offset)) yield place - rarest.offset;
  }

  const searches = new Map<string, Generator<number, undefined>>();
  return (passage) => {
    const search = searches.get(passage) ?? placesOf(passage);
    searches.set(passage, search);
    return search.next().value;
  };
}
