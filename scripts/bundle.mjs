// Merges the modules that tsc wrote into a few files, since Node takes longer to find and link a module than to run it.
// Each entry point is replaced in place. Dependencies stay outside, and the code is not minified.
import { readFileSync, rmSync } from "node:fs";
import { isAbsolute, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { build } from "vite";

const { bin, exports } = JSON.parse(readFileSync("package.json", "utf8"));
const files = [bin.troupe, ...Object.values(exports).flatMap((entry) => entry.default ?? [])];
const servesPage = ({ moduleIds }) => moduleIds.some((id) => id.endsWith("/inspector/server.js"));

/** All that importing "troupe" loads goes into one chunk. */
let core;
function chunkFor(id, graph) {
  if (!core) {
    core = new Set(graph.getModuleInfo(resolve(exports["."].default)).importedIds);
    for (const each of core) for (const imported of graph.getModuleInfo(each)?.importedIds ?? []) core.add(imported);
  }
  return core.has(id) ? "core" : undefined;
}

/** It stays a file of its own, since only as CommonJS can it load packages lazily in a user's bundle. */
const commonJs = resolve("dist/src/util/packages.cjs");

/** What it takes to survive a user's bundler. See docs/bundling.md. */
const forBundlers = {
  name: "for-bundlers",
  enforce: "pre",
  resolveId: (id) => (id.endsWith("/packages.cjs") ? { id: commonJs, external: "relative" } : undefined),
  async load(id) {
    if (!id.endsWith("/use/probe-files.js")) return undefined;
    const { probeFiles } = await import(pathToFileURL(id));
    return `export const probeFiles = () => (${JSON.stringify(probeFiles())});`;
  },
  // The name of a class is the default name of its role, action or graph, so no minifier may change it.
  transform(code) {
    if (!/\bclass /.test(code)) return undefined;
    const lines = this.parse(code)
      .body.map((node) => node.declaration ?? node)
      .filter(
        ({ type, id, superClass }) => type === "ClassDeclaration" && (superClass || /^(Role|Action)$/.test(id.name)),
      )
      .map(({ id: { name } }) => `Object.defineProperty(${name}, "name", { value: "${name}" });`);
    return { code: [code, ...lines].join("\n"), map: null };
  },
};

rmSync("dist/chunks", { recursive: true, force: true });
await build({
  configFile: false,
  logLevel: "warn",
  plugins: [forBundlers],
  build: {
    ssr: true,
    target: "esnext",
    // For bench/compare/profile.ts. They are not shipped.
    sourcemap: "hidden",
    emptyOutDir: false,
    rolldownOptions: {
      input: Object.fromEntries(files.map((file) => [file.replace(/^(\.\/)?dist\/|\.js$/g, ""), file])),
      external: (id) => !id.startsWith(".") && !isAbsolute(id) && !files.includes(id),
      output: {
        // The name of a class is the default name of its role or action, and is saved.
        keepNames: true,
        // V8 keeps the whole source in memory, at two bytes a character unless all of it is Latin-1.
        comments: false,
        minify: { compress: false, mangle: false, codegen: { removeWhitespace: false, asciiOnly: true } },
        codeSplitting: { groups: [{ name: chunkFor, debugName: "core" }] },
        // The inspector's server finds its page beside its own file.
        chunkFileNames: (chunk) => (servesPage(chunk) ? "src/inspector/[name].chunk.js" : "chunks/[name].js"),
      },
    },
  },
});
