import { Plus } from "lucide-react";
import { useState } from "react";
import { NameDialog } from "./name-dialog.js";

const template = `graph:
  start: [Assistant]
  nodes:
    - id: Assistant
      type: agent
      config:
        role: Do what the user asks.
  edges: []
`;

/** A button that creates a workflow of one agent, and opens it. */
export function NewWorkflow() {
  const [isOpen, setIsOpen] = useState(false);
  return (
    <>
      <button type="button" className="button" onClick={() => setIsOpen(true)}>
        <Plus size={14} /> New workflow
      </button>
      {isOpen && (
        <NameDialog title="New workflow" name="workflow.yaml" text={template} onClose={() => setIsOpen(false)} />
      )}
    </>
  );
}
