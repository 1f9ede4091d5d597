import type { Llama } from "node-llama-cpp";
import { messageOf, TroupeError } from "../../../util/errors.js";
import { importOptional } from "../../../util/optional.js";
import { CpuThreads } from "./threads.js";

const release = "node-llama-cpp@3.21.1";

export interface Runtime {
  readonly library: typeof import("node-llama-cpp");
  readonly llama: Llama;
  readonly threads: CpuThreads;
  /** Removes and returns the errors that llama.cpp has logged. They say more than the ones it throws. */
  takeErrors(): string[];
}

let started: Promise<Runtime> | undefined;

/** llama.cpp, started once for the process. */
export function runtime(): Promise<Runtime> {
  started ??= start().catch((error: unknown) => {
    started = undefined;
    throw error;
  });
  return started;
}

async function start(): Promise<Runtime> {
  const library = await importOptional<Runtime["library"]>("node-llama-cpp", "The embedded model", release);

  let errors: string[] = [];
  const { execArgv } = process;
  // The library tries its binary in a forked process, which would refuse to start with this flag of `node -e`.
  process.execArgv = execArgv.filter(
    (flag, index) => !flag.startsWith("--input-type") && execArgv[index - 1] !== "--input-type",
  );
  try {
    const llama = await library.getLlama({
      build: "never",
      skipDownload: true,
      progressLogs: false,
      maxThreads: 0,
      logLevel: library.LlamaLogLevel.error,
      logger: (_level, message) => {
        errors = [...errors.slice(-3), message.trim()];
      },
    });
    // The library shuts down on `beforeExit`, after which a program may still start more work.
    llama.onDispose.createListener(() => {
      started = undefined;
    });
    return { library, llama, threads: new CpuThreads(llama), takeErrors: () => errors.splice(0) };
  } catch (cause) {
    throw new TroupeError(
      "MISSING_DEPENDENCY",
      `node-llama-cpp has no prebuilt binary that works on this ${process.platform}-${process.arch} system ` +
        `(${messageOf(cause)}). Run "npm install ${release}" without omitting optional packages, or use another api_type.`,
      { cause },
    );
  } finally {
    process.execArgv = execArgv;
  }
}
