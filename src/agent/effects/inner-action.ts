import { z } from "zod";
import type { StepResult } from "../../run/step.js";
import { refuseMinifiedName } from "../../util/class-names.js";
import type { Action, Actor } from "../action.js";
import { contentToHash } from "../attachments/attachments.js";
import type { Caller } from "../caller.js";
import { memoryWith } from "../memory.js";
import { type Message, savedMessage } from "../message.js";
import { ownMiddleware } from "../middleware/use.js";
import type { AgentStep } from "../services.js";
import { watchRoleData } from "../state/role-data.js";

const resultSchema = z.object({ reply: savedMessage.optional(), sent: z.array(savedMessage) });
type InnerResult = z.infer<typeof resultSchema>;

export interface InnerAction {
  readonly action: Action;
  /** Set if it was given an input of its own, which is then all its history. */
  readonly input?: Message;
  /** Two runs of one class with one input can take each other's place. Two instances of one name may do different things. */
  readonly isClass: boolean;
  perform(caller: Caller): Promise<InnerResult>;
}

/** `ctx.run(action)`, as a step. */
export function runInnerAction(outer: Caller, { action, input, isClass, perform }: InnerAction): Promise<InnerResult> {
  const { step: parent } = outer;
  const { run } = parent;
  // The names of a role's own actions are checked when a run is loaded.
  if (
    run.store &&
    !outer.role.actions.some((own) => own.constructor === action.constructor && own.name === action.name)
  )
    refuseMinifiedName(action, "An action in ctx.run()");
  const caller = input ? { ...outer, role: withOwnMemory(outer, input, action), committedLength: 0 } : outer;
  const [remembered, hasNewData] = [caller.role.memory.size, watchRoleData(outer.role)];
  const spec = {
    kind: "inner",
    name: `run ${action.name}${input ? ` ${run.secrets.hashOf(contentToHash(input))}` : ""}`,
    call: `ctx.run(${action.name})`,
    remedy: "Give each its own name, or give what tells them apart as the input: ctx.run(action, input).",
    schema: resultSchema,
    place: { ...parent.place, action: action.name },
    // Skipping an inner action that changed the role would lose that change, so such a one runs again on a resume.
    recordIf: () => caller.role.memory.size === remembered && !hasNewData(),
  } as const;
  async function body(step: AgentStep): Promise<StepResult<InnerResult>> {
    try {
      const use = [...(outer.use ?? []), ...ownMiddleware(outer.action)];
      return { value: await perform({ ...caller, step, action, use }) };
    } catch (error) {
      throw run.withLocation(error, step.place);
    }
  }
  return isClass ? parent.child({ ...spec, name: parent.numbered(spec.name) }, body) : parent.orderedChild(spec, body);
}

/** A node keeps no state from one execution to the next. */
function withOwnMemory({ role, isNode }: Caller, input: Message, action: Action): Actor {
  return Object.assign(
    Object.create(role),
    { memory: memoryWith([input]), actions: [action] },
    isNode && { state: {} },
  );
}
