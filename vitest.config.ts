import { availableParallelism, homedir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { defineConfig } from "vitest/config";

const source = (path: string): string => fileURLToPath(new URL(`./src/${path}`, import.meta.url));

export default defineConfig({
  // Vite leaves out .cts by default.
  oxc: { include: /\.([cm]?ts|[jt]sx)$/ },
  resolve: {
    alias: {
      "troupe/testing": source("testing/index.ts"),
      "troupe/roles": source("../roles/index.ts"),
      "troupe/actions": source("../actions/index.ts"),
      "troupe/cluster": source("cluster/index.ts"),
      "troupe/stores": source("stores/index.ts"),
      "troupe/server": source("server/index.ts"),
      "troupe/evals": source("evals/index.ts"),
      "troupe/graph": source("graph/index.ts"),
      "troupe/workflow": source("workflow/index.ts"),
      "troupe/patterns": source("patterns/index.ts"),
      troupe: source("index.ts"),
    },
  },
  test: {
    maxWorkers: Math.max(2, availableParallelism() - 1),
    setupFiles: ["tests/support/isolate.ts"],
    projects: [
      {
        extends: true,
        test: {
          name: "offline",
          include: ["tests/**/*.test.ts"],
          exclude: ["tests/fixtures/**", "**/*.{slow,real}.test.ts"],
          isolate: false,
          setupFiles: ["tests/support/reset-modules.ts"],
          testTimeout: 60_000,
        },
      },
      { extends: true, test: { name: "slow", include: ["tests/**/*.slow.test.ts"], testTimeout: 60_000 } },
      {
        extends: true,
        test: {
          name: "real",
          include: ["tests/**/*.real.test.ts"],
          testTimeout: 600_000,
          hookTimeout: 600_000,
          // Each test has a home of its own, but the model is fetched once.
          env: { TROUPE_CACHE_DIR: process.env.TROUPE_CACHE_DIR ?? join(homedir(), ".cache", "troupe") },
        },
      },
    ],
  },
});
