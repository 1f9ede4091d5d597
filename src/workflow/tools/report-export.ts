import { variables } from "../../config/variables.js";
import type { Tool } from "../../tools/tool.js";
import { messageOf } from "../../util/errors.js";
import { failure, failureForUser, nodeTool } from "./context.js";
import { reportFile } from "./report.js";
import { readResearch, writeResearch } from "./research-notes.js";

const pdfFile = "deep_research/report.pdf";

export const exportTool = (): Tool =>
  nodeTool({
    name: "report_export_pdf",
    description: `Makes a PDF of the report, as ${pdfFile}.`,
    async run(_, ctx) {
      const { facesOf, renderPdf } = await import("./pdf.js").catch((error: unknown) => {
        const what = `A PDF needs optional packages that did not load (${(error as { code?: string }).code}).`;
        throw failureForUser(ctx, `${what} Run: npm install pdfkit fontkit marked. The report is in ${reportFile}.`);
      });
      const markdown = readResearch(ctx, reportFile);
      if (markdown.trim() === "") throw failure("The report is empty. Write a chapter first.");
      const faces = await facesOf(variables()("TROUPE_PDF_FONT")).catch((error: unknown) => {
        ctx.warn(`TROUPE_PDF_FONT must name a TrueType or OpenType font file (${messageOf(error)}).`);
        throw failure(`The font that the user has set cannot be read. The report is in ${reportFile}.`);
      });
      const { bytes, lacking } = await renderPdf(markdown, faces);
      writeResearch(ctx, pdfFile, bytes);
      const wrote = `Wrote ${pdfFile} (${bytes.length} bytes).`;
      if (lacking.length === 0) return wrote;
      const what = `The PDF shows ? for characters that its font lacks, such as ${lacking.slice(0, 10).join(" ")}.`;
      ctx.warn(`${what} Set TROUPE_PDF_FONT to a font file that has them.`);
      return `${wrote} ${what} ${reportFile} has the whole text.`;
    },
  });
