import assert from "node:assert/strict";
import { test } from "node:test";
import { scriptedModel } from "troupe/testing";
import makeTeam from "./team.js";

test("the editor rewrites the writer's draft", async () => {
  // A mock model, so the test needs no key and no network.
  const model = scriptedModel({ Draft: ["Air scatters blue light."], Edit: ["Blue light bounces around."] });

  const { reason, output } = await makeTeam().run({ idea: "The sky", config: model.config, storage: false });

  assert.equal(reason, "done");
  assert.equal(output, "Blue light bounces around.");
  assert.match(model.calls[1]?.prompt ?? "", /Air scatters blue light/);
  model.assertDone();
});
