import type * as Main from "@modelcontextprotocol/client";
import type * as Stdio from "@modelcontextprotocol/client/stdio";
import { loadOptional } from "../util/optional.js";

const feature = "A tool of an MCP server";

/** The MCP client's classes, which are loaded with this module. */
export const { Client, SSEClientTransport, StreamableHTTPClientTransport, STDIO_DEFAULT_MAX_BUFFER_SIZE } =
  loadOptional<typeof Main>("@modelcontextprotocol/client", feature);
export const { StdioClientTransport } = loadOptional<typeof Stdio>("@modelcontextprotocol/client/stdio", feature);

export type Client = Main.Client;
export type SSEClientTransport = Main.SSEClientTransport;
export type StreamableHTTPClientTransport = Main.StreamableHTTPClientTransport;
export type StdioClientTransport = Stdio.StdioClientTransport;
