/** Text from a model or a file, with nothing left in it that a terminal would obey. */
export function inert(text: string): string {
  return text.replace(/\r(?=\n|$)/g, "").replace(/[^\P{Cc}\n\t]|[\u202a-\u202e\u2066-\u2069]/gu, "\ufffd");
}

/**
 * Holds back whatever else would be printed while a person reads and types, the user's own console.log included.
 * `write` gets past the hold. `release` prints what was held, in order.
 */
export function holdOutput(): { write(text: string): void; release(): void } {
  const held: (() => void)[] = [];
  const write = process.stderr.write.bind(process.stderr);
  const restores = [process.stderr, ...(process.stdout.isTTY ? [process.stdout] : [])].map((stream) => {
    const original = stream.write;
    stream.write = (...parts: unknown[]): boolean => {
      // The writer is told at once that it is done, or it might wait for the person too.
      if (typeof parts.at(-1) === "function") queueMicrotask(parts.pop() as () => void);
      held.push(() => Reflect.apply(original, stream, parts));
      return true;
    };
    return () => Object.assign(stream, { write: original });
  });
  function release(): void {
    process.off("exit", release);
    for (const restore of restores) restore();
    for (const print of held.splice(0)) print();
  }
  process.once("exit", release);
  return { write, release };
}
