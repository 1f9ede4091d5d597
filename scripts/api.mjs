// Writes api/, the report of all that users can depend on. With --check it writes nothing, and fails if api/ is stale.
// Either way it fails if an export has no doc comment.
import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { Extractor, ExtractorConfig } from "@microsoft/api-extractor";
import { Command } from "commander";
import { createPatch } from "diff";
import { copyWithPlainTypes } from "./plain-types.mjs";

const manifest = JSON.parse(readFileSync("package.json", "utf8"));

const legend = `Users can import what the \`troupe\` namespaces list: \`troupe_graph\` is the entry point \`troupe/graph\`.
\`npm run api\` writes this file.`;

/** One report for all entry points, each as a namespace, so that a type which they share is shown once. */
function libraryReport() {
  const scratch = resolve("dist/api-scratch");
  const entry = join(scratch, "entry.d.ts");
  const entryPoints = Object.entries(manifest.exports).filter(([, { types }]) => types);
  const namespaces = entryPoints.map(
    ([path, { types }]) =>
      `export * as troupe${path.slice(1).replace("/", "_")} from "${types.replace(/\.d\.ts$/, ".js")}";\n`,
  );
  mkdirSync(scratch, { recursive: true });
  try {
    copyWithPlainTypes(
      entryPoints.map(([, { types }]) => types),
      scratch,
    );
    writeFileSync(entry, namespaces.join(""));
    const config = ExtractorConfig.prepare({
      configObjectFullPath: undefined,
      packageJsonFullPath: resolve("package.json"),
      configObject: {
        projectFolder: resolve("."),
        mainEntryPointFilePath: entry,
        newlineKind: "lf",
        compiler: {
          overrideTsconfig: {
            files: [entry],
            compilerOptions: { target: "es2023", lib: ["es2023"], module: "nodenext", strict: true, types: ["node"] },
          },
        },
        apiReport: { enabled: true, includeForgottenExports: true, reportFolder: scratch, reportTempFolder: scratch },
        messages: {
          compilerMessageReporting: { default: { logLevel: "error" } },
          extractorMessageReporting: { "ae-forgotten-export": { logLevel: "error", addToApiReportFile: false } },
        },
      },
    });
    if (!Extractor.invoke(config, { localBuild: true }).succeeded)
      throw new Error("The declarations have errors, or mention a type that no entry point exports.");
    const report = readFileSync(join(scratch, "troupe.api.md"), "utf8");
    checkDocComments(report);
    return (
      report
        // Whether a thing has a comment is no part of the contract.
        .replace(/^ *\/\/ (@public|\(undocumented\)|\(No @packageDocumentation).*\n/gm, "")
        .replace("\n```ts", `\n${legend}\n$&`)
    );
  } finally {
    rmSync(scratch, { recursive: true });
  }
}

/** Fails the script for each top-level declaration that API Extractor has marked. The marks of members are indented. */
function checkDocComments(report) {
  for (const [, declaration] of report.matchAll(/^\/\/ .*\(undocumented\)\n([\w ]*\w)/gm)) {
    console.error(`This export has no doc comment: ${declaration.replace(/ (extends|implements) .*/, "")}`);
    process.exitCode = 1;
  }
}

/** The command parses its arguments as soon as it is imported, so it is stopped there. */
function commandTree() {
  return new Promise((found, failed) => {
    Command.prototype.parseAsync = function () {
      found(this);
      return new Promise(() => {});
    };
    import("../dist/cli/main.js").catch(failed);
  });
}

function describeCommand(command) {
  const operands = command.registeredArguments.map((operand) => {
    const name = `${operand.name()}${operand.variadic ? "..." : ""}`;
    return operand.required ? `<${name}>` : `[${name}]`;
  });
  const flags = command.options.map(({ flags, envVar, hidden }) =>
    [`  ${flags}`, envVar && `(or ${envVar})`, hidden && "(hidden)"].filter(Boolean).join(" "),
  );
  return [[command.parent?.name(), command.name(), ...operands].filter(Boolean).join(" "), ...flags.sort()].join("\n");
}

async function commandReport() {
  const program = await commandTree();
  const commands = [program, ...program.commands].map(describeCommand).sort().join("\n\n");
  return `# The subcommands and flags of troupe\n\n\`npm run api\` writes this file.\n\n\`\`\`\n${commands}\n\`\`\`\n`;
}

const reports = { "api/troupe.api.md": libraryReport(), "api/command.api.md": await commandReport() };
for (const [path, report] of Object.entries(reports)) {
  const committed = existsSync(path) ? readFileSync(path, "utf8") : "";
  if (committed === report) continue;
  if (process.argv.includes("--check")) {
    console.error(createPatch(path, committed, report));
    console.error(`${path} is out of date. If you mean to change the public surface, run "npm run api" and commit it.`);
    process.exitCode = 1;
  } else writeFileSync(path, report);
}
