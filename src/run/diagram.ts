import { z } from "zod";

/** The shape of a team, a graph or a workflow, as it is drawn. */
export const diagramSchema = z.object({
  nodes: z.array(
    z.object({
      /** A role's name, or a node's as events give it. A port's is in angle brackets, such as `<entry>` or `loop.<exit>`. */
      id: z.string(),
      label: z.string(),
      /** A role's profile, or the type of a workflow's node. */
      note: z.string().optional(),
      kind: z.enum(["agent", "person", "code", "switch", "port", "group"]),
      /** The id of the group that it lies in. */
      parent: z.string().optional(),
    }),
  ),
  edges: z.array(
    z.object({
      from: z.string(),
      to: z.string(),
      label: z.string().optional(),
      /** A weak edge does not always set its target off, and a wide one fans out. */
      style: z.enum(["weak", "wide"]).optional(),
    }),
  ),
});
export type Diagram = z.infer<typeof diagramSchema>;
