// The support desk with a chat page. You write as the customer, and approve refunds as the manager.
//   npx tsx examples/support/web/server.ts
import { fileURLToPath } from "node:url";
import { serve } from "@hono/node-server";
import { build } from "esbuild";
import { Hono } from "hono";
import { Threads } from "troupe";
import { createHandler } from "troupe/server";
import { Shop } from "../shop.js";
import supportTeam from "../team.js";

// With no authenticate, the handler answers only on this machine. A real shop would name the customer there,
// and would keep refunds from customers with mayAnswer.
const threads = new Threads(supportTeam, {
  services: { shop: new Shop("storage/shop.json") },
  context: { userId: "customer-1" },
});
const handler = createHandler(threads);

const { outputFiles } = await build({
  entryPoints: ["page.tsx", "page.css"].map((name) => fileURLToPath(new URL(name, import.meta.url))),
  bundle: true,
  minify: true,
  format: "esm",
  outdir: "page",
  write: false,
});
const built = (ending: string): string => outputFiles.find(({ path }) => path.endsWith(ending))?.text ?? "";
const page = `<!doctype html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<title>Support desk</title><link rel="icon" href="data:,"><style>${built(".css")}</style>
<div id="root"></div><script type="module" src="/page.js"></script></html>`;

const app = new Hono()
  .get("/", (c) => c.html(page))
  .get("/page.js", (c) => c.body(built(".js"), 200, { "content-type": "text/javascript" }))
  .all("/api/*", (c) => handler(c.req.raw, c.env));

serve({ fetch: app.fetch, hostname: "127.0.0.1", port: Number(process.env.PORT ?? 4141) }, ({ port }) =>
  console.log(`Open http://127.0.0.1:${port}`),
);
await handler.recover();
