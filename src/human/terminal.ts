/** Replaces the control characters in text from a model or a file, so that it is safe to print on a terminal. */
export function sanitizeForTerminal(text: string): string {
  return text.replace(/\r(?=\n|$)/g, "").replace(/[^\P{Cc}\n\t]|[\u202a-\u202e\u2066-\u2069]/gu, "\ufffd");
}

/**
 * Buffers all other output while a person reads and types, including the user's own console.log. `write` bypasses the
 * buffer. `release` prints the buffered output in order.
 */
export function bufferOutput(): { write(text: string): void; release(): void } {
  const buffered: (() => void)[] = [];
  const write = process.stderr.write.bind(process.stderr);
  const restores = [process.stderr, ...(process.stdout.isTTY ? [process.stdout] : [])].map((stream) => {
    const original = stream.write;
    stream.write = (...parts: unknown[]): boolean => {
      // Call the write callback at once, or the writer might block until the person answers.
      if (typeof parts.at(-1) === "function") queueMicrotask(parts.pop() as () => void);
      buffered.push(() => Reflect.apply(original, stream, parts));
      return true;
    };
    return () => Object.assign(stream, { write: original });
  });
  function release(): void {
    process.off("exit", release);
    for (const restore of restores) restore();
    for (const print of buffered.splice(0)) print();
  }
  process.once("exit", release);
  return { write, release };
}
