import type { Secrets } from "../util/secrets.js";
import type { Layer } from "./layer.js";
import { addMcpSecrets } from "./mcp-secrets.js";
import { getText } from "./merge.js";

/** Registers the keys of a config's models and MCP servers. */
export function addConfigSecrets({ llm, models, embedding = llm, mcpServers }: Layer, secrets: Secrets): void {
  for (const block of [llm, embedding, ...models.values()]) secrets.add(getText(block, "api_key"));
  for (const { settings } of mcpServers.values()) addMcpSecrets(settings, secrets);
}
