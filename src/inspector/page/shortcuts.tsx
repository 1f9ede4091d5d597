import { Dialog } from "./parts/controls.js";

const shortcuts = [
  ["/", "Search this run"],
  ["j k", "Next or previous message, or step of the timeline"],
  ["g G", "First or last message"],
  ["Enter", "Open the message's step"],
  ["Esc", "Close the step, or clear the filter"],
  ["1 2 3", "Conversation, timeline, cost"],
  ["d", "Show or hide the diagram"],
  ["+ - 0", "Zoom in, zoom out, fit"],
  ["h l", "Earlier or later on the timeline"],
  ["a", "Go to the open question"],
  ["Ctrl Enter", "Send the answer"],
  ["[ ]", "Newer or older run"],
  ["?", "This list"],
] as const;

export function Shortcuts({ onClose }: { onClose(): void }) {
  return (
    <Dialog label="Keyboard shortcuts" onClose={onClose}>
      <div className="shortcuts">
        <h2>Keyboard shortcuts</h2>
        <dl>
          {shortcuts.map(([keys, meaning]) => (
            <div key={keys}>
              <dt>{meaning}</dt>
              <dd>
                {keys.split(" ").map((key) => (
                  <kbd key={key}>{key}</kbd>
                ))}
              </dd>
            </div>
          ))}
        </dl>
      </div>
    </Dialog>
  );
}
