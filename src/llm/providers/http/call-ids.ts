import { shortHash } from "../../../util/ids.js";

/**
 * Gives the id under which a tool call is sent back. The native APIs want ids that are unique in a conversation and
 * have few kinds of characters. Those that another API made may be neither.
 */
export function callIdMapper(): (id: string) => string {
  const used = new Set<string>();
  return (given) => {
    let id = given;
    while (used.has(id) || !/^[\w-]{1,64}$/.test(id)) id = `call_${shortHash(`${id} ${used.size}`)}`;
    used.add(id);
    return id;
  };
}
