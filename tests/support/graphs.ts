import { scriptedModel } from "troupe/testing";

/** Answers each requested field `f` on call n with `f#n`. */
export function fieldModel(fieldsFor = (request) => Object.keys(request.schema.properties)) {
  const model = scriptedModel((request) => {
    const n = model.calls.length;
    return request.schema
      ? Object.fromEntries(fieldsFor(request).map((field) => [field, `${field}#${n}`]))
      : `text#${n}`;
  });
  return model;
}

/** Runs a graph in memory. Gives its result, or its error, with the model's calls. */
export async function runGraph(graph, input, model = fieldModel(), options = {}) {
  const outcome = await graph
    .run(input, { config: model.config, storage: false, ...options })
    .catch((error) => ({ error }));
  return { ...outcome, calls: model.calls };
}

export function deferred() {
  let resolve: (value?: unknown) => void;
  const promise = new Promise((settle) => {
    resolve = settle;
  });
  return { promise, resolve };
}
