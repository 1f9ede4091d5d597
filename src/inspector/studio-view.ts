// What the studio's routes send to the page.

/** A loaded file. */
export interface StudioFile {
  /** From the studio's folder, with forward slashes. */
  readonly path: string;
  readonly kind: "workflow" | "module";
}
