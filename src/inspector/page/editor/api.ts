import type { FileVersion } from "../../editor-view.js";
import { type ApiResult, request } from "../state/api.js";

/** A workflow as it is on disk now. */
export function readFile(file: string): Promise<ApiResult<FileVersion>> {
  return request(`/api/studio/workflow?${new URLSearchParams({ file })}`);
}

/** Saves a file that has `version`, or with "" one that does not exist yet. */
export function writeFile(file: string, text: string, version: string): Promise<ApiResult<FileVersion>> {
  return request("/api/studio/workflow", { method: "PUT", body: JSON.stringify({ file, text, version }) });
}
