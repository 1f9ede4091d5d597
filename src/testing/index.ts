export { type ContractCase, type ProviderContractOptions, providerContract } from "./provider-contract/index.js";
export type { StandIn, StandInReply, StartStandIn } from "./provider-contract/stand-in.js";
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
export { type StoreContractOptions, storeContract } from "./store-contract/index.js";
