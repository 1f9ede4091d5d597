/** A step's name as it stands in a path. */
export function segmentOf(name: string): string {
  return /[%/]/.test(name) ? name.replace(/[%/]/g, encodeURIComponent) : name;
}

export function joinPath(parent: string, name: string): string {
  return parent === "" ? segmentOf(name) : `${parent}/${segmentOf(name)}`;
}

/** The name of the step at a path, as it was before it was put into one. */
export function nameOf(path: string): string {
  return path.slice(path.lastIndexOf("/") + 1).replace(/%2[5F]/g, decodeURIComponent);
}

export function parentOf(path: string): string {
  return path.slice(0, Math.max(0, lastSlashIn(path)));
}

/** Most paths have no slash, and `includes` is much faster than `lastIndexOf`. */
export function lastSlashIn(path: string): number {
  return path.includes("/") ? path.lastIndexOf("/") : -1;
}

/** The steps that a path lies in, innermost first. */
export function ancestorsOf(path: string): string[] {
  const all: string[] = [];
  for (let at = parentOf(path); at !== ""; at = parentOf(at)) all.push(at);
  return all;
}

export function outermostOf(path: string): string {
  return path.split("/", 1)[0] as string;
}

/** The role whose action is the step at this path: `Ann` for `Ann#2.1`. */
export function roleAt(path: string): string {
  return nameOf(path).replace(/#\d+\.\d+$/, "");
}

/** The id of the node that runs in the step at this path, within the node `outer`: `loop.write` for `loop#2.write`. */
export function nodeAt(path: string, outer: string | undefined): string {
  const own = nameOf(path).replace(/#\d+(?=\.|$)/g, "");
  return outer === undefined ? own : `${outer}.${own}`;
}
