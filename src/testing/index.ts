export { type ScriptedModel, type ScriptedReply, type ScriptedRequest, scriptedModel } from "./scripted-model.js";
