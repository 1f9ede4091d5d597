import { afterAll, vi } from "vitest";

// The files of `npm test` share their processes, so that packages are loaded once. Troupe's own modules are
// evaluated again for each file, so no file sees the providers, tools or caches of another.
afterAll(async () => {
  // On Node 20, every AsyncLocalStorage that was ever used slows down every promise until it is disabled.
  const { currentStep } = await import("../../src/agent/effects/effect.js");
  currentStep.disable();
  vi.resetModules();
});
