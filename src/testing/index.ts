export {
  type ScriptedModel,
  type ScriptedReply,
  type ScriptedRequest,
  scriptedModel,
  toolCall,
} from "./scripted-model.js";
