// The only CommonJS file. A `require` with a literal name is lazy and synchronous, and every bundler can follow it.
// The build leaves this file as it is, with the comments that bundlers read.

/** Dependencies that are loaded on first use, to keep the import of "troupe" fast. */
const lazy = {
  dotenv: (): typeof import("dotenv") => require("dotenv"),
  manifest: (): { version: string } => require("troupe/package.json"),
  pino: (): typeof import("pino") => require("pino"),
  stopword: (): typeof import("stopword") => require("stopword"),
  yaml: (): typeof import("yaml") => require("yaml"),
};

/**
 * A bundle's own copy of an optional package, if that was installed at build time. Each name here makes every bundle
 * larger, and a package that reads files beside its code does not work as a copy.
 */
function bundledCopy(name: string): unknown {
  // Bundlers accept that a package is missing only if it is required directly inside a `try`.
  try {
    switch (name) {
      case "@anthropic-ai/sdk":
        return require(/* turbopackOptional: true */ "@anthropic-ai/sdk");
      case "@anthropic-ai/sdk/helpers/json-schema":
        return require(/* turbopackOptional: true */ "@anthropic-ai/sdk/helpers/json-schema");
      case "@modelcontextprotocol/client":
        return require(/* turbopackOptional: true */ "@modelcontextprotocol/client");
      case "@modelcontextprotocol/client/stdio":
        return require(/* turbopackOptional: true */ "@modelcontextprotocol/client/stdio");
      case "@modelcontextprotocol/server":
        return require(/* turbopackOptional: true */ "@modelcontextprotocol/server");
      case "@opentelemetry/api":
        return require(/* turbopackOptional: true */ "@opentelemetry/api");
      case "pg":
        return require(/* turbopackOptional: true */ "pg");
      // It is native, but this has Next.js put it among the files to deploy.
      case "libsql":
        return require(/* turbopackOptional: true */ "libsql");
    }
  } catch {}
  return undefined;
}

/** An import that no bundler follows. */
function importAtRunTime(name: string): Promise<unknown> {
  return import(/* webpackIgnore: true */ /* turbopackIgnore: true */ /* @vite-ignore */ name);
}

/** False in esbuild's ESM output, where CommonJS code can load Node's own modules only through a global `require`. */
function canRequire(): boolean {
  try {
    return Boolean(require("node:path"));
  } catch {
    return false;
  }
}

export = { lazy, bundledCopy, importAtRunTime, canRequire };
