// For the API report: `z.infer<typeof schema>` is written out, so that a reviewer reads the shape and not the schema.
import { mkdirSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join, relative } from "node:path";

// API Extractor's own TypeScript, since ours does not have this compiler API.
const ts = createRequire(import.meta.resolve("@microsoft/api-extractor"))("typescript");
const { NoTruncation, InTypeAlias, MultilineObjectLiterals } = ts.NodeBuilderFlags;
const printer = ts.createPrinter({ newLine: ts.NewLineKind.LineFeed, removeComments: true });

/** Copies into a folder all our declaration files that the entry points reach. */
export function copyWithPlainTypes(entryPoints, folder) {
  const program = ts.createProgram(entryPoints, {
    strict: true,
    module: ts.ModuleKind.NodeNext,
    types: ["node"],
    stableTypeOrdering: true,
  });
  for (const file of program.getSourceFiles()) {
    if (program.isSourceFileFromExternalLibrary(file) || program.isSourceFileDefaultLibrary(file)) continue;
    const copy = join(folder, relative(".", file.fileName));
    mkdirSync(dirname(copy), { recursive: true });
    writeFileSync(copy, withPlainTypes(file, program.getTypeChecker()));
  }
}

function withPlainTypes(file, checker) {
  const inferred = [];
  const visit = (node) => {
    if (!ts.isTypeReferenceNode(node) || !/^z\.(infer|input|output)<typeof /.test(node.getText()))
      return void node.forEachChild(visit);
    const flags = NoTruncation | InTypeAlias | MultilineObjectLiterals;
    const type = checker.typeToTypeNode(checker.getTypeFromTypeNode(node), node, flags);
    const shape = printer.printNode(ts.EmitHint.Unspecified, type, file).replace(/(\?: .*) \| undefined;$/gm, "$1;");
    inferred.push({ node, shape });
  };
  visit(file);
  // A shape that has a name in this file goes by it within the others.
  for (const { node, shape } of inferred.filter(({ node }) => ts.isTypeAliasDeclaration(node.parent))) {
    const nested = new RegExp(`(?<=: )${shape.replace(/[^\w\s]/g, "\\$&").replace(/\s+/g, "\\s+")}`, "g");
    for (const other of inferred) other.shape = other.shape.replace(nested, node.parent.name.text);
  }
  return inferred.reduceRight(
    (text, { node, shape }) => text.slice(0, node.getStart()) + shape + text.slice(node.end),
    file.text,
  );
}
