// What the server sends must fit the types of the clients' own libraries, which users need not install.
import type { AGUIEvent, Message } from "@ag-ui/core";
import type { UIMessage, UIMessageChunk } from "ai";
import type { ChatCompletion, ChatCompletionChunk } from "openai/resources/chat/completions";
import { z } from "zod";
import { StateGraph } from "../../../src/graph/index.js";
import { createHandler } from "../../../src/server/index.js";
import type { AgUiEvent, AgUiMessage } from "../../../src/server/protocols/ag-ui-events.js";
import type { Completion, CompletionChunk } from "../../../src/server/protocols/openai.js";
import type { UiChunk, UiMessage } from "../../../src/server/protocols/ui-chunks.js";
import type { Workflow } from "../../../src/workflow/index.js";

/** AG-UI's `type` is an enum, and on the wire it is that enum's text. */
type OnWire<Event> = Event extends { type: string } ? Omit<Event, "type"> & { type: `${Event["type"]}` } : never;
/** One member for each `type`. */
type Split<Event> = Event extends { type: infer Type }
  ? Type extends string
    ? Omit<Event, "type"> & { type: Type }
    : never
  : never;

declare function sent<Ours>(): Ours;

sent<Split<UiChunk>>() satisfies UIMessageChunk;
sent<UiMessage>() satisfies UIMessage;
sent<Split<AgUiEvent>>() satisfies OnWire<AGUIEvent>;
sent<AgUiMessage>() satisfies Message;
sent<Completion>() satisfies ChatCompletion;
sent<CompletionChunk>() satisfies ChatCompletionChunk;

createHandler(sent<Workflow>());
createHandler(new StateGraph({ state: z.object({ topic: z.string() }) }));
