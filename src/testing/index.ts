export { type OrMaker, type Replayed, type ReplayOptions, replay } from "./replay/index.js";
export type { Ending } from "./replay/recording.js";
export {
  type ScriptedModel,
  type ScriptedReply,
  type ScriptedRequest,
  type ScriptedValue,
  scriptedModel,
  toolCall,
} from "./scripted-model.js";
