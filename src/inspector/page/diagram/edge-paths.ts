// Which lines the messages took, and the shapes of those lines.
import type { entryId } from "../../../diagram/diagram.js";
import type { MessageFlow, RunModel } from "../state/model.js";
import type { Box, Layout, Line, Point } from "./layout.js";

export interface EdgePath {
  readonly key: string;
  readonly path: string;
  readonly line?: Line;
  /** The latest flow along it. */
  flow?: MessageFlow;
}

/** Only the latest flows are traced, and fewer of those that need a line of their own. */
const [MAX_FLOWS, MAX_EXTRA] = [400, 30];

const ENTRY: typeof entryId = "<entry>";

export class EdgePaths {
  private readonly boxes: Map<string, Box>;
  private readonly exits = new Map<string, { to: string; line?: number; label?: string }[]>();
  private readonly routes = new Map<string, number[] | undefined>();
  private readonly drawn: EdgePath[];

  constructor({ boxes, lines }: Layout) {
    this.boxes = new Map(boxes.map((box) => [box.node.id, box]));
    this.drawn = lines.map((line, index) => ({ key: `${index}`, path: smooth(line.points), line }));
    for (const { node } of boxes) this.exits.set(node.id, []);
    for (const [line, { edge }] of lines.entries())
      this.exits.get(edge.from)?.push({ to: edge.to, line, label: edge.label });
    for (const { node } of boxes) {
      if (node.kind !== "port" || node.parent === undefined) continue;
      this.exits.get(node.id)?.push({ to: node.parent });
      this.exits.get(node.parent)?.push({ to: node.id });
    }
  }

  withFlows(model: RunModel): EdgePath[] {
    const paths = this.drawn.map((edgePath) => ({ ...edgePath }));
    const extra: EdgePath[] = [];
    for (const [key, flow] of [...model.flows].slice(-MAX_FLOWS)) {
      const from = this.boxes.get(flow.from || ENTRY);
      const to = this.boxes.get(flow.to);
      if (!from || !to) continue;
      if (!this.routes.has(key)) this.routes.set(key, this.route(from.node.id, to.node.id, flow.cause));
      const route = this.routes.get(key);
      for (const line of route ?? []) (paths[line] as EdgePath).flow = flow;
      if (!route && from !== to) extra.push({ key, path: arc(from, to), flow });
    }
    return [...paths, ...extra.slice(-MAX_EXTRA)];
  }

  /** The shortest route along drawn lines, passing only through ports and groups. A team has a line for each cause. */
  private route(from: string, to: string, cause: string | undefined): number[] | undefined {
    const found = new Map<string, number[]>([[from, []]]);
    for (const [id, lines] of found) {
      if (id !== from && !["port", "group"].includes(this.boxes.get(id)?.node.kind ?? "")) continue;
      for (const exit of this.exits.get(id) ?? []) {
        if (cause !== undefined && exit.label !== cause) continue;
        const longer = exit.line === undefined ? lines : [...lines, exit.line];
        if (exit.to === to) return longer;
        if (!found.has(exit.to)) found.set(exit.to, longer);
      }
    }
    return undefined;
  }
}

const at = ({ x, y }: Point): string => `${x.toFixed(1)} ${y.toFixed(1)}`;
const midpoint = (a: Point, b: Point): Point => ({ x: (a.x + b.x) / 2, y: (a.y + b.y) / 2 });

export function smooth(points: readonly Point[]): string {
  const parts = points.map((point, index) => {
    const [before, after] = [points[index - 1], points[index + 1]];
    if (!before) return `M${at(point)}`;
    return after ? `L${at(midpoint(before, point))}Q${at(point)} ${at(midpoint(point, after))}` : `L${at(point)}`;
  });
  return parts.join("");
}

function arc(from: Box, to: Box): string {
  const middle = midpoint(from, to);
  const bend = { x: middle.x + (to.y - from.y) * 0.3, y: middle.y - (to.x - from.x) * 0.3 };
  const borderPoint = ({ x, y, width, height }: Box): Point => {
    const share = Math.min(1, width / 2 / Math.abs(bend.x - x), height / 2 / Math.abs(bend.y - y));
    return { x: x + (bend.x - x) * share, y: y + (bend.y - y) * share };
  };
  return `M${at(borderPoint(from))}Q${at(bend)} ${at(borderPoint(to))}`;
}
