import { tool } from "@openai/agents";
import { z } from "zod";
import { benchToolLoop, lookup, textFor } from "../../work.mjs";
import { askerWith, model } from "./shared.mjs";

const parameters = z.object({ index: z.number() });
await benchToolLoop(model, askerWith([tool({ ...lookup, parameters, execute: ({ index }) => textFor(index) })]));
