import type { ActionContext } from "../src/index.js";
import { type Project, prdData, projectFile } from "./documents.js";
import { latestData, readSettings } from "./job.js";
import { definitionsIn } from "./project/definitions.js";
import { shadowsPython } from "./project/manifest.js";
import { fileLanguage, isTest } from "./project/source.js";
import { stubIn } from "./project/stub.js";

const signature = /\w\([\w, =]*\)|^[ \t]*(def|function) \w+ ?\(/m;
/** Matched only at the start of a request. Later in the text, a function is a detail of something larger. */
const oneFunction =
  /^\W*(\w+ ){0,3}(a|an|one|this|the|following) (\w+ )?function(\W*$|:| (that|which|to|for|named|called|in)\b| `?\w+\()/i;
const otherParts = /[\w-]\.(html|css|sql|vue|svelte)\b|\b(web ?page|website|browser)\b/i;
/** A sentence that asks for a feature. "When I add two items" does not, and nor does "Add a test for it". */
const featureRequest =
  /(^|[.!?:]\s)\W{0,9}(please |(can|could) (you|we) )?(add|support|implement|allow|let(?! me|'s)|extend|introduce) (?!(\w+ ){0,2}tests?\b)|\bfeature request\b|\b(I|we)('d| would) like\b/im;
/** The headings of a bug report. Its steps are written as orders too: "Steps: add a book". */
const reportHeading = /^\W*(steps( to \w+)?|(to )?repro\w*|actual( \w+)?)\W*(:|$)/im;
/** Words that say that something is wrong today. "Rename x to y" is no feature, but no bug either. */
const complaint =
  /\b(bugs?|fix|wrong(ly)?|incorrect(ly)?|broken|crash\w*|fail\w*|\w+Error|expected|actual|why|(al)?though|missing|ought|instead of|rather than|too \w+)\b|\b(but|yet) (it|I|we|the)\b|n['’]t\b|\b(is|are|does|do|and|,) ?not\b|\b(and|but|it|that) should\b/i;
const changeOrder =
  /^\W*(please )?(rename|move|remove|delete|replace|refactor|make|change|use|update|convert|write)\b/i;
const asksForDocuments = /\bPRD\b|\b(requirements?|design) doc(ument)?s?\b/i;

/** The source files that a request names. Not Node.js, Vue.js and their like. */
export function filesNamedIn(request: string): string[] {
  const words = request.split(/[\s,;:()`"']+/).map((word) => word.replace(/\.$/, ""));
  const isFile = (word: string): boolean =>
    /^[\w/-]+\.\w+$/.test(word) &&
    (fileLanguage(word) !== undefined || /\.(html|css)$/.test(word)) &&
    projectFile.safeParse(word).success &&
    !/^([A-Z]\w*|node|vue|next|three|express|react|d3|p5|chart)\.js$/.test(word);
  return [...new Set(words.filter((word) => isFile(word) && !isTest(word)))];
}

export function hasSignature(request: string): boolean {
  return signature.test(request);
}

/** Whether a request is for one function, or for one file of functions whose signatures it gives. */
export function isOneFile(request: string): boolean {
  const { length } = filesNamedIn(request);
  if (otherParts.test(request) && stubIn(request) === undefined) return false;
  return length === 1
    ? hasSignature(request)
    : length === 0 && (oneFunction.test(request) || stubIn(request) !== undefined);
}

/** The file name for such a request, if the request gives it. */
export function fileFor(request: string): string | undefined {
  const name = definitionsIn(stubIn(request) ?? "").at(-1)?.name;
  return filesNamedIn(request)[0] ?? (name && !shadowsPython(`${name}.py`) ? `${name}.py` : undefined);
}

function wantsDocuments(ctx: ActionContext, request: string): boolean {
  return !readSettings(ctx).implement || asksForDocuments.test(request);
}

/** Whether a small job may go straight to the engineer. A human in the role is always asked. */
export function maySkipPlanning(ctx: ActionContext, request: string): boolean {
  return readSettings(ctx).planning === "auto" && !ctx.role.is_human && !wantsDocuments(ctx, request);
}

export function isBrief(ctx: ActionContext): boolean {
  return latestData(ctx, "WritePRD", prdData)?.kind === "brief";
}

/** Whether a request is for a feature, and not a bug fix. With no PRD, its wording decides. */
export function isFeature(ctx: ActionContext, request: string): boolean {
  const kind = latestData(ctx, "WritePRD", prdData)?.kind;
  return kind === "feature" || (kind !== "bug" && featureRequest.test(request) && !reportHeading.test(request));
}

/** Whether a request says that the project does something wrong, and does not just ask for a change. */
export function isBugReport(ctx: ActionContext, request: string): boolean {
  const isTold = complaint.test(request) && !changeOrder.test(request);
  return !isFeature(ctx, request) && (isTold || latestData(ctx, "WritePRD", prdData)?.kind === "bug");
}

/** Whether the project lacks the company's documents, and so was not made by it. */
export function isExternalProject({ origin, docs }: Project): boolean {
  return origin !== undefined && docs !== "docs";
}

/** A bug fix does not change the requirements, and an external project gets documents only on request. */
export function keepsDocuments(
  ctx: ActionContext,
  project: Project,
  kind = latestData(ctx, "WritePRD", prdData)?.kind,
): boolean {
  return kind !== "bug" && kind !== "brief" && (!isExternalProject(project) || wantsDocuments(ctx, project.request));
}
