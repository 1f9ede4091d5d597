import { variables } from "../../../config/variables.js";
import type { Tool } from "../../../tools/tool.js";
import { messageOf } from "../../../util/errors.js";
import { nodeTool, toolError, toolErrorWithWarning } from "./context.js";
import { reportFile } from "./report.js";
import { readResearch, writeResearch } from "./research-notes.js";

const pdfFile = "deep_research/report.pdf";

export const exportTool = (): Tool =>
  nodeTool({
    name: "report_export_pdf",
    description: `Makes a PDF of the report, as ${pdfFile}.`,
    async run(_, ctx) {
      const { loadFonts, renderPdf } = await import("./pdf.js").catch((error: unknown) => {
        throw toolErrorWithWarning(ctx, `The report is in ${reportFile}. ${messageOf(error)}`);
      });
      const markdown = readResearch(ctx, reportFile);
      if (markdown.trim() === "") throw toolError("The report is empty. Write a chapter first.");
      const fonts = await loadFonts(variables()("TROUPE_PDF_FONT")).catch((error: unknown) => {
        ctx.warn(`TROUPE_PDF_FONT must name a TrueType or OpenType font file (${messageOf(error)}).`);
        throw toolError(`The font that the user has set cannot be read. The report is in ${reportFile}.`);
      });
      const { bytes, missing } = await renderPdf(markdown, fonts);
      writeResearch(ctx, pdfFile, bytes);
      const wrote = `Wrote ${pdfFile} (${bytes.length} bytes).`;
      if (missing.length === 0) return wrote;
      const what = `The PDF shows ? for characters that its font lacks, such as ${missing.slice(0, 10).join(" ")}.`;
      ctx.warn(`${what} Set TROUPE_PDF_FONT to a font file that has them.`);
      return `${wrote} ${what} ${reportFile} has the whole text.`;
    },
  });
