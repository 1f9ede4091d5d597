import type { z } from "zod";

/**
 * What the `run` of a subclass may return, according to its field `output`. It is read as `OwnOutput<this>["result"]`,
 * which the compiler resolves for the subclass. A conditional type of `this` alone would stay unresolved.
 */
export type OwnOutput<A> = A extends { output: z.ZodType<infer Out, infer In>; run(...args: never[]): infer Result }
  ? [OwnOutput.Known<OwnOutput.DataOf<Awaited<Result>>>] extends [OwnOutput.Widened<Out | In> | undefined]
    ? { result: unknown }
    : { result: { data: Out } }
  : { result: unknown };

/** The parts of that type. */
export declare namespace OwnOutput {
  /** The type of the `data` in a result. */
  type DataOf<Result> = Result extends { readonly data?: infer Data } ? Data : never;

  /** Without the parts whose type says nothing. Those are checked when the action runs. */
  type Known<T> = unknown extends T
    ? never
    : T extends readonly (infer Item)[]
      ? readonly Known<Item>[]
      : T extends string | number | boolean | bigint | Date | null | undefined
        ? T
        : string extends keyof T
          ? never
          : [keyof T] extends [never]
            ? never
            : { [Key in keyof T]: Known<T[Key]> };

  /** In a method with no return type, the compiler takes `"pass"` for any string, and a tuple for any list. */
  type Widened<T> = T extends string
    ? string
    : T extends number
      ? number
      : T extends boolean
        ? boolean
        : T extends readonly (infer Item)[]
          ? readonly Widened<Item>[]
          : T extends Date
            ? T
            : T extends object
              ? { [Key in keyof T]: Widened<T[Key]> }
              : T;
}
