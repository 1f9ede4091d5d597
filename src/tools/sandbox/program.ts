import { z } from "zod";
import { timeoutSchema } from "../../config/schema.js";

/** How a program runs in the sandbox: its input, folder, permissions and limits. */
export interface ProgramOptions {
  /** Its standard input. */
  readonly input?: string;
  /** A folder to use as the workspace, instead of the whole. A `.git` in that folder is read-only. */
  readonly root?: string;
  /** Set if it needs the network. Unless the config allows that, the user is asked, and a no throws `NO_CONSENT`. */
  readonly network?: boolean;
  /**
   * Set if it uses localhost. On macOS that is the machine's own, so unless the config decides, the user is asked once in a
   * run. After a no, the program runs without it.
   */
  readonly loopback?: boolean;
  /** The folder to run in, relative to `root` or else to the workspace. */
  readonly cwd?: string;
  /** The time limit, in seconds. By default `sandbox.timeout` of the config, or else 120. */
  readonly timeout?: number;
  /** The maximum number of characters to keep of each stream. Longer output loses its middle. By default 100,000. */
  readonly maxOutput?: number;
  /** Environment variables. They override those that the sandbox sets. */
  readonly env?: Readonly<Record<string, string>>;
}

/** Source code, a shell command line, or a program and its arguments, which run without a shell. */
export type Program = ProgramOptions &
  (
    | { readonly language: "python" | "javascript"; readonly code: string }
    | {
        readonly command: string | readonly string[];
        /**
         * Set if it downloads packages. It needs the network, and gets the user's registry, certificate and proxy settings
         * for that installer. Credentials are added to its requests outside the sandbox.
         */
        readonly installer?: "npm" | "pip";
      }
  );

// Linux limits a single argument to 128 KB.
const argument = z
  .string()
  .refine(
    (text) => Buffer.byteLength(text) <= 120_000,
    "it is over the limit of 120 KB; write it to a file and run that",
  )
  .refine((text) => !text.includes("\0"), "it holds a NUL character");

export const programSchema = z
  .object({
    language: z.enum(["python", "javascript"]).optional(),
    code: z.string().optional(),
    command: z.union([argument, z.array(argument).min(1)]).optional(),
    input: z.string().optional(),
    root: z.string().optional(),
    network: z.boolean().optional(),
    loopback: z.boolean().optional(),
    installer: z.enum(["npm", "pip"]).optional(),
    cwd: z.string().optional(),
    timeout: timeoutSchema.optional(),
    maxOutput: z.int().min(100).optional(),
    env: z
      .record(z.string(), argument)
      .refine(
        (env) => Object.keys(env).every((name) => /^[a-z_]\w{0,255}$/i.test(name)),
        "expected names of letters, digits and _, with no digit first",
      )
      .optional(),
  })
  .refine(
    ({ language, code, command }) => (command === undefined ? language && code !== undefined : !language && !code),
    "expected { language, code } or { command }",
  )
  .refine(({ installer, command }) => !installer || command !== undefined, "an installer is given as { command }");

export const limitSchema = z.enum(["time", "memory", "output", "processes"]);
/** A limit at which the sandbox kills a program. */
export type Limit = z.infer<typeof limitSchema>;

export const executionSchema = z.object({
  /** 128 plus the signal's number, if one ended it. */
  exitCode: z.int(),
  stdout: z.string(),
  stderr: z.string(),
  /** The limit at which it was killed, if it was. */
  stoppedBy: limitSchema.optional(),
});
/** The result of a program in the sandbox: its exit code, its output, and the limit that stopped it, if any. */
export type Execution = Readonly<z.infer<typeof executionSchema>>;
