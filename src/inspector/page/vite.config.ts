import { fileURLToPath } from "node:url";
import { defineConfig } from "vite";

export default defineConfig({
  base: "./",
  logLevel: "warn",
  build: {
    outDir: "../../../dist/src/inspector/page",
    emptyOutDir: true,
    license: { fileName: "licenses.md" },
    // The first to have light-dark(), which the themes depend on.
    target: ["chrome123", "firefox120", "safari17.5"],
    // It comes over loopback, so one file is quickest.
    chunkSizeWarningLimit: 1000,
    reportCompressedSize: false,
    rolldownOptions: {
      // The inspector's page loads nothing of the studio's.
      input: ["index.html", "studio.html"].map((name) => fileURLToPath(new URL(name, import.meta.url))),
      // "use client" means nothing in a page that is all client.
      checks: { moduleLevelDirective: false },
    },
  },
});
