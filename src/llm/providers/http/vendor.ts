import { findVendor } from "../../../config/api-types.js";
import type { LlmSettings } from "../../../config/schema.js";

/** Whose dialect a server speaks: that of the service at its address, or else that of its `api_type`. */
export function vendorOf({ base_url, api_type }: LlmSettings): string {
  return findVendor(base_url)?.[0] ?? api_type;
}
