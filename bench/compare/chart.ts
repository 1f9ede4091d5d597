import { formatFigure, type Result } from "./table.js";
import { type Contender, contenders } from "./workloads.js";

const [margin, panelWidth, nameWidth, barWidth, lineHeight, headingHeight, gap] = [24, 430, 104, 230, 24, 28, 24];

// It has a background of its own, since a page may be dark where the system is light.
const style = `
  text { font: 13px system-ui, sans-serif; fill: #1f2328 }
  .heading { font-size: 14px; font-weight: 600 }
  .note { fill: #59636e }
  .paper { fill: #fff }
  .peer { fill: #afb8c1 }
  .troupe { fill: #0969da }
  @media (prefers-color-scheme: dark) {
    text { fill: #e6edf3 }
    .note { fill: #9198a1 }
    .paper { fill: #0d1117 }
    .peer { fill: #59636e }
    .troupe { fill: #4493f8 }
  }`;

function drawPanel({ row, values }: Result, left: number, top: number): string[] {
  const max = Math.max(...Object.values(values));
  const bars = Object.entries(values).flatMap(([name, value], index) => {
    const y = top + headingHeight + index * lineHeight;
    const width = Math.max(Math.round((value / max) * barWidth), 1);
    const kind = name === "troupe" ? "troupe" : "peer";
    return [
      `<text x="${left}" y="${y + 13}">${contenders[name as Contender]}</text>`,
      `<rect class="${kind}" x="${left + nameWidth}" y="${y}" width="${width}" height="17" rx="2"/>`,
      `<text x="${left + nameWidth + width + 6}" y="${y + 13}">${formatFigure(value, row.unit)}</text>`,
    ];
  });
  return [`<text class="heading" x="${left}" y="${top + 14}">${row.chart}</text>`, ...bars];
}

export function drawChart(results: readonly Result[]): string {
  const panels = results.filter(({ row }) => row.chart);
  const shapes: string[] = [];
  let top = margin;
  for (let first = 0; first < panels.length; first += 2) {
    const pair = panels.slice(first, first + 2);
    shapes.push(...pair.flatMap((result, column) => drawPanel(result, margin + column * panelWidth, top)));
    top += headingHeight + Math.max(...pair.map(({ values }) => Object.keys(values).length)) * lineHeight + gap;
  }
  const size = `width="${2 * (margin + panelWidth)}" height="${top + margin}"`;
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" ${size} viewBox="0 0 ${2 * (margin + panelWidth)} ${top + margin}" role="img">`,
    "<title>Troupe beside its peers</title>",
    `<style>${style}\n</style>`,
    `<rect class="paper" ${size} rx="8"/>`,
    ...shapes,
    `<text class="note" x="${margin}" y="${top}">Shorter is better. Each panel has a linear scale of its own.</text>`,
    "</svg>\n",
  ].join("\n");
}
