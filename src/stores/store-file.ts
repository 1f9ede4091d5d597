import { statSync } from "node:fs";
import type { Store } from "../store/store.js";

/** Registered, for other copies of this package. */
const fileKey = Symbol.for("troupe.storeFile");

export function setStoreFile(store: Store, path: string): void {
  Reflect.set(store, fileKey, path);
}

/** The absolute path of a store that is one file. */
export function storeFileOf(store: Store): string | undefined {
  return Reflect.get(store, fileKey);
}

/** Whether `path` exists and is not the file of this store, under any name. */
export function isOtherStoreFile(path: string, store: Store): boolean {
  const own = storeFileOf(store);
  if (path === own) return false;
  const [a, b] = [path, own].map((file) =>
    file ? statSync(file, { bigint: true, throwIfNoEntry: false }) : undefined,
  );
  return a !== undefined && (a.ino !== b?.ino || a.dev !== b.dev);
}
