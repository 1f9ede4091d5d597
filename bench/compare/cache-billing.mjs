// Bills requests to the Messages API by Anthropic's rules for its prompt cache, at four bytes a token.
import { createHash } from "node:crypto";

const maxMarks = 4;
/** From a mark, the server looks this many blocks back for a prefix that an earlier request wrote. */
const lookBack = 20;
/** A shorter prefix is not cached. This is the highest minimum among the models. */
const minTokens = 4096;
export const priceFactors = { write: 1.25, read: 0.1 };

const asBlocks = (content) => (typeof content === "string" ? [{ type: "text", text: content }] : (content ?? []));

/** For each block, in the order tools, system, messages: the hash and size of the prompt up to its end. */
function prefixesOf({ model, tools = [], system, messages }) {
  const turns = messages.flatMap(({ role, content }) => asBlocks(content).map((block) => ({ role, ...block })));
  const hash = createHash("sha256").update(model);
  let tokens = 0;
  return [...tools, ...asBlocks(system), ...turns].map(({ cache_control, ...block }) => {
    const text = JSON.stringify(block);
    tokens += Math.ceil(Buffer.byteLength(block.text ?? text) / 4);
    return { key: hash.update(text).copy().digest("hex"), tokens, isMarked: Boolean(cache_control) };
  });
}

export class CacheBilling {
  #written = new Set();

  /** The input counts of a request's usage. */
  bill(request) {
    const prefixes = prefixesOf(request);
    const marks = prefixes.flatMap(({ isMarked }, at) => (isMarked ? at : []));
    if (marks.length > maxMarks) throw new Error(`A request has ${marks.length} cache marks.`);
    const reachable = marks.flatMap((at) => prefixes.slice(Math.max(0, at - lookBack + 1), at + 1));
    const read = Math.max(0, ...reachable.map(({ key, tokens }) => (this.#written.has(key) ? tokens : 0)));
    const cached = marks.map((at) => prefixes[at]).filter(({ tokens }) => tokens >= minTokens);
    for (const { key } of cached) this.#written.add(key);
    const written = Math.max(0, (cached.at(-1)?.tokens ?? 0) - read);
    return {
      input_tokens: prefixes.at(-1).tokens - read - written,
      cache_read_input_tokens: read,
      cache_creation_input_tokens: written,
    };
  }
}
