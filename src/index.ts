export type {
  ActionContext,
  ActionRef,
  Actor,
  AskOptions,
  CellOptions,
  CheckedResult,
  Literals,
  MessageOf,
  Prompt,
  Runnable,
} from "./agent/action.js";
export { Action, type ActionOptions, type ActionResult, UserRequirement } from "./agent/action.js";
export type { OwnOutput } from "./agent/answers/own-output.js";
export type { AttachmentInputs, Attachments } from "./agent/attachments/attachments.js";
export type { FileInput, MessageFile, TextFile } from "./agent/attachments/files.js";
export type { ImageInput } from "./agent/attachments/images.js";
export { Memory } from "./agent/memory.js";
export type { Message, MessageFields, MessageInput, Named } from "./agent/message.js";
export { isCausedBy } from "./agent/messages/caused-by.js";
export type { UserOptions } from "./agent/middleware/user-values.js";
export type { RunOptions, RunSetup } from "./agent/run-options.js";
export type { CurrentTask, Plan, Task } from "./agent/state/task.js";
export { Config, type ConfigData, type ConfigInput } from "./config/config.js";
export type { LlmBlock, LlmOptions, LlmSettings, McpOptions, SandboxOptions } from "./config/schema.js";
export { type AsToolOptions, asTool } from "./delegation/as-tool.js";
export type { Human, HumanAnswer, OpenQuestion, Question } from "./human/question.js";
export type { ModelInfo } from "./llm/describe.js";
export { type GuardCheck, type GuardOptions, guard } from "./llm/middleware/guard.js";
export type {
  CallReply,
  CallRequest,
  CallResult,
  Middleware,
  MiddlewareContext,
  NextCall,
  NextTool,
  ToolRequest,
} from "./llm/middleware/types.js";
export type {
  ChatFile,
  ChatMessage,
  Embeddings,
  ExtraFields,
  ModelCall,
  ModelReply,
  ModelRequest,
  ModelUsage,
  Provider,
  ToolCall,
  ToolSpec,
} from "./llm/provider.js";
export { fromLanguageModel } from "./llm/providers/ai-sdk/index.js";
export type { AiSdkModel } from "./llm/providers/ai-sdk/language-model.js";
export { registerProvider } from "./llm/registry.js";
export { LongTermMemory, type LongTermMemoryOptions, type MemoryEntry } from "./memory/long-term-memory.js";
export type { Budget, Charge, Usage } from "./run/budget/ledger.js";
export type { Declared, RunContext, RunServices, RunValues } from "./run/context/run-context.js";
export type { RunResult } from "./run/lifecycle.js";
export type { Delivery, EventBody, Place, RunEvent, Warning, WarningCode } from "./run/reporting/events.js";
export type { EventLogger } from "./run/reporting/reporter.js";
export type {
  DeleteOptions,
  ListedRun,
  LockOptions,
  ReadOptions,
  RunIdentity,
  RunReader,
  RunStore,
  RunStoreOptions,
  Store,
  StoredRun,
} from "./store/store.js";
export type { JsonSchema } from "./structured/json-schema.js";
export { Environment } from "./team/environment.js";
export type { PendingWork, TeamResult } from "./team/execution.js";
export type { Mode } from "./team/member.js";
export type { Migration } from "./team/migration/migration.js";
export { Role, type RoleOptions } from "./team/role.js";
export { Team, type TeamInput, type TeamOptions, type TeamOutput, type TeamRunOptions } from "./team/team.js";
export type { ThreadCluster } from "./threads/on-cluster.js";
export type { ListedThread, ThreadResult, ThreadState } from "./threads/request.js";
export type { TeamSource } from "./threads/team-source.js";
export {
  type ThreadAnswerOptions,
  type ThreadMessage,
  type ThreadResumeOptions,
  type ThreadSendOptions,
  Threads,
  type ThreadsOptions,
} from "./threads/threads.js";
export { fileTools } from "./tools/built-in.js";
export { filePath } from "./tools/file-name.js";
export { type McpServer, mcpServer } from "./tools/mcp-server.js";
export { registerTool, ToolRegistry } from "./tools/registry.js";
export type { Execution, Limit, Program, ProgramOptions } from "./tools/sandbox/program.js";
export type { Cell, SavedCell } from "./tools/sandbox/python-session.js";
export { type Tool, type ToolContext, type ToolOptions, tool } from "./tools/tool.js";
export type { ToolChoice } from "./tools/toolbox.js";
export type { Files } from "./tools/workspace.js";
export { type ErrorCode, type ErrorDetails, type StopReason, TroupeError } from "./util/errors.js";
export type { Finding } from "./util/finding.js";
export { type CodeBlock, codeBlocks } from "./util/markdown/code-blocks.js";
export { extractCode } from "./util/markdown/extract-code.js";
