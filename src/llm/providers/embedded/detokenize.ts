import type { LlamaModel, Token } from "node-llama-cpp";

/** A byte-level vocabulary writes these bytes as the characters from U+0100 on, and all others as themselves. */
const shiftedBytes = Array.from({ length: 256 }, (_, byte) => byte).filter(
  (byte) => byte <= 0x20 || (byte >= 0x7f && byte <= 0xa0) || byte === 0xad,
);

/**
 * For many byte-level vocabularies, llama.cpp removes the space before punctuation when it turns tokens into text.
 * That changes code: `cd ..` becomes `cd..`. It has no setting for this, so the vocabulary is read here.
 */
export function keepSpaces(model: LlamaModel): void {
  const { model: kind, tokens: vocabulary } = model.fileInfo.metadata.tokenizer.ggml;
  if (kind !== "gpt2") return;
  const builtIn = model.detokenize.bind(model);
  function bytesOf(token: Token, showSpecial?: boolean): number[] {
    if (!model.getTokenAttributes(token).normal) return [...Buffer.from(builtIn([token], showSpecial))];
    const codes = [...(vocabulary[token] ?? "")].map((char) => char.charCodeAt(0));
    return codes.map((code) => shiftedBytes[code - 0x100] ?? code);
  }
  model.detokenize = (tokens, showSpecial) =>
    Buffer.from(tokens.flatMap((token) => bytesOf(token, showSpecial))).toString();
}
