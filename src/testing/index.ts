export { type Replayed, type ReplayOptions, replay } from "./replay/index.js";
export {
  type ScriptedModel,
  type ScriptedReply,
  type ScriptedRequest,
  scriptedModel,
  toolCall,
} from "./scripted-model.js";
