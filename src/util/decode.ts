/** The text of a file, or undefined if its bytes are not text in that encoding. A byte-order mark is left out. */
export function decodeText(bytes: Uint8Array, encoding = "utf-8"): string | undefined {
  const decoder = new TextDecoder(encoding, { fatal: true });
  try {
    // Without `stream`, some versions of Node read windows-1252 as Latin-1, and lose € and curly quotes.
    const text = decoder.decode(bytes, { stream: encoding !== "utf-8" }) + decoder.decode();
    // NUL is valid UTF-8, so UTF-16 and many binary files would pass.
    return text.includes("\0") ? undefined : text;
  } catch {
    return undefined;
  }
}

/** Whether a file's suffix indicates text. If such a file does not decode, its encoding is probably wrong. */
export function hasTextName(path: string): boolean {
  return /\.(txt|text|csv|tsv|tab|md|markdown|rst|tex|log|srt|vtt|jsonl?|ndjson|ya?ml|toml|ini|cfg|conf|xml|html?|css|sql|py|[cm]?[jt]s|sh|bat|ps1)$/i.test(
    path,
  );
}
