import { z } from "zod";
import { newId } from "../../util/ids.js";
import type { Service } from "../core/service.js";
import { type App, readJson } from "../http.js";
import { createMcpServer, loadMcpSdk, type OnCancel } from "./mcp.js";

const sessionHeader = "mcp-session-id";
const initializeSchema = z.object({ method: z.literal("initialize") });
const cancelSchema = z.object({
  method: z.literal("notifications/cancelled"),
  params: z.object({ requestId: z.union([z.string(), z.number()]) }),
});

/**
 * MCP over HTTP, with no state between requests. A client of the 2026 protocol cancels by closing its request. An older
 * one sends a notification, whose request id means something only with the id of its session.
 */
export function addMcpRoute(app: App, service: Service): void {
  const openCalls = new Map<string, () => void>();

  app.post("/mcp", async (c) => {
    const parsedBody = await readJson(c.req.raw, service.settings.maxBodyBytes);
    const sdk = loadMcpSdk();
    const identity = c.get("identity");
    const keyOf = (id: string | number): string => JSON.stringify([identity.user, c.req.header(sessionHeader), id]);
    const onNotification: OnCancel = ({ mcpReq: { id } }, cancel) => {
      openCalls.set(keyOf(id), cancel);
      return () => void openCalls.delete(keyOf(id));
    };
    const { data: notification } = cancelSchema.safeParse(parsedBody);
    if (notification) openCalls.get(keyOf(notification.params.requestId))?.();

    const handler = sdk.createMcpHandler(({ era }) =>
      createMcpServer(sdk, service, identity, era === "legacy" ? onNotification : undefined),
    );
    const response = await handler.fetch(c.req.raw, { parsedBody });
    if (initializeSchema.safeParse(parsedBody).success) response.headers.set(sessionHeader, newId());
    return response;
  });

  // There is no stream of notifications, and no session to end.
  app.on(["GET", "DELETE"], "/mcp", (c) => c.body(null, 405, { allow: "POST" }));
}
