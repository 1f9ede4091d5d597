import type { Run } from "../../run/run.js";
import { TroupeError } from "../../util/errors.js";
import { copyJson, isSameJson, tryJson } from "../../util/json.js";
import { applyPatch, diffJson, type Patch } from "../../util/json-patch.js";
import { applyEdit } from "../../util/text-diff.js";
import type { Change } from "../entries.js";

const empty = {};

/** A frozen JSON value. The journal records each change to it as a patch. */
export class SavedValue {
  readonly #run: Run;
  readonly #name: string;
  #value: unknown;

  /** `name` is for errors. */
  constructor(run: Run, name: string, value: unknown) {
    this.#run = run;
    this.#name = name;
    this.#value = Object.freeze(value);
  }

  /** The same object for as long as it is unchanged. A loaded one has marks in place of API keys. */
  get value(): unknown {
    return this.#value;
  }

  /** With the keys back in it that the config has. */
  reveal(): unknown {
    const whole = this.#run.reveal(this.#value);
    return whole === this.#value ? whole : copyJson(whole, this.#name, { freeze: true });
  }

  /** Undefined if `next` is the same. Throws if it is not JSON. */
  changeTo(next: unknown): Patch | undefined {
    // Most roles have no state.
    if (isSameJson(empty, next) && isSameJson(empty, this.#value)) return undefined;
    const { isSavedDifferently, canSaveApart } = this.#run.secrets;
    return diffJson(this.#value, next, { field: this.#name, keepWhole: isSavedDifferently, canAppend: canSaveApart });
  }

  set(next: unknown): void {
    const patch = this.changeTo(next);
    if (patch) this.apply(patch);
  }

  apply(change: Change): void {
    if (!Array.isArray(change)) {
      this.#value = applyPatch(this.#value, change);
      return;
    }
    // An edit counts the characters of the saved form.
    const next = tryJson(applyEdit(this.#run.secrets.conceal(JSON.stringify(this.#value) ?? ""), change));
    if (next === undefined)
      throw new TroupeError(
        "INVALID_SAVE",
        `${this.#name} does not fit the change that the journal has for it. Restore team.json from a copy.`,
      );
    this.set(next);
  }
}
