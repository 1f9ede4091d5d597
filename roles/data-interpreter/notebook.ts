import type { ActionContext, Cell } from "../../src/index.js";

/** A cell, and what it was written for. */
export type Attempt = Cell & {
  task: string;
  /** Set once a person has asked for its task to be redone. */
  isReplaced?: true;
  /** Set for Troupe's own cell, which reads the variables. */
  isReading?: true;
  /** Set for Troupe's own cell, which loads the tables. */
  isLoading?: true;
};

/** Whether the model wrote it. */
export function isWritten({ isReading, isLoading }: Attempt): boolean {
  return !isReading && !isLoading;
}

export interface NotebookSummary {
  /** The variables that the model was shown besides the output. */
  readonly values: string;
  readonly answer: string;
}

/** Jupyter's format 4.5. Plots are linked, so the notebook belongs with the folder that it is in. */
export function buildNotebook(
  { redact }: ActionContext,
  requirement: string,
  all: readonly Attempt[],
  ending?: NotebookSummary,
): string {
  const attempts = all.filter(({ isReading }) => !isReading);
  const markdown = (id: string, source: string): object => ({ cell_type: "markdown", id, metadata: {}, source });
  const cells = attempts.flatMap((attempt, index) => [
    ...(attempt.task === attempts[index - 1]?.task ? [] : [markdown(`task-${attempt.id}`, `## ${attempt.task}`)]),
    {
      cell_type: "code",
      id: attempt.id,
      execution_count: index + 1,
      // With this tag, running the whole notebook continues past a failed attempt.
      metadata: attempt.error === undefined ? {} : { tags: ["raises-exception"] },
      source: attempt.code.trimEnd(),
      outputs: cellOutputs(attempt),
    },
  ]);
  const notebook = {
    nbformat: 4,
    nbformat_minor: 5,
    metadata: { kernelspec: { name: "python3", display_name: "Python 3", language: "python" } },
    cells: [
      markdown("requirement", `# Requirement\n\n${requirement}`),
      ...cells,
      ...(ending?.values ? [markdown("values", `# Variables\n\n${ending.values.replace(/^/gm, "    ")}`)] : []),
      ...(ending ? [markdown("answer", `# Answer\n\n${ending.answer}`)] : []),
    ],
  };
  return `${JSON.stringify(notebook, (_, value: unknown) => (typeof value === "string" ? redact(value) : value), 1)}\n`;
}

function cellOutputs({ output, error, images }: Cell): object[] {
  const traceback = error?.split("\n") ?? [];
  const [, ename = "Error", evalue = error] = /^([\w.]+): (.*)$/.exec(traceback.at(-1) ?? "") ?? [];
  return [
    ...(output === "" ? [] : [{ output_type: "stream", name: "stdout", text: output }]),
    ...images.map((path) => ({
      output_type: "display_data",
      metadata: {},
      data: {
        "text/markdown": `![](${encodeURI(path).replaceAll(")", "%29").replaceAll("(", "%28")})`,
        "text/plain": path,
      },
    })),
    ...(error === undefined ? [] : [{ output_type: "error", ename, evalue, traceback }]),
  ];
}
