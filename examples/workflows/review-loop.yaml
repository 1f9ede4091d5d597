# yaml-language-server: $schema=../../workflow.schema.json
# A writer drafts, and you send the draft back until you accept it. It uses the configured model.
#   npx troupe run examples/workflows/review-loop.yaml "A four-line poem about the tide"
graph:
  id: review_loop
  initial_instruction: Say what should be written.
  start: [Writer]
  end: [Result]
  nodes:
    - id: Writer
      type: agent
      context_window: -1 # It remembers the task, its drafts and your comments.
      config:
        role: Write what is asked for. After a comment, write the whole text again with that change. Reply with the text alone.
    - id: Reviewer
      type: human
      config:
        description: Type ACCEPT, or say what to change.
    - id: Result
      type: passthrough # It sends on only the last message, which is the accepted draft.
      config: {}
  edges:
    - from: Writer
      to: Reviewer
    - from: Writer
      to: Result
      trigger: false # Each draft waits there, and starts nothing.
    - from: Reviewer
      to: Writer
      condition: { type: keyword, config: { none: [ACCEPT] } }
    - from: Reviewer
      to: Result
      carry_data: false
      condition: { type: keyword, config: { any: [ACCEPT] } }
