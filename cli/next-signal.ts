/** Resolves at Ctrl-C or SIGTERM. A second signal ends the process at once. */
export function nextSignal(): Promise<void> {
  return new Promise((resolve) => {
    let wasSignalled = false;
    const onSignal = (): void => {
      if (wasSignalled) process.exit(130);
      wasSignalled = true;
      resolve();
    };
    process.on("SIGINT", onSignal).on("SIGTERM", onSignal);
  });
}
