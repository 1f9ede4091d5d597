export function parentOf(path: string): string {
  return path.slice(0, Math.max(0, path.lastIndexOf("/")));
}

/** The name of the step at a path, as it was before it was put into one. */
export function nameOf(path: string): string {
  return path.slice(path.lastIndexOf("/") + 1).replace(/%2[5F]/g, decodeURIComponent);
}
