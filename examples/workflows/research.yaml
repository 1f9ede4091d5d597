# yaml-language-server: $schema=../../workflow.schema.json
# A planner lists questions, a researcher answers each of them side by side, and an editor sums up.
#   npx troupe run examples/workflows/research.yaml "Why do tides differ from coast to coast?" --var QUESTIONS=2
vars:
  QUESTIONS: 3
graph:
  id: research
  initial_instruction: Name a topic, or ask a question.
  start: [Topic]
  nodes:
    - id: Topic
      type: passthrough
      config: {}
    - id: Planner
      type: agent
      config:
        role: List ${QUESTIONS} short questions that must be answered to understand the user's topic. Number them, one on each line, and write nothing else.
        params: { max_tokens: 1000 }
    - id: Researcher
      type: agent
      config:
        role: Answer the question in three sentences at most. Say so if you are not sure.
        params: { max_tokens: 1000 }
        # With SERPER_DEV_API_KEY set, these two lines let it search the web:
        # tooling:
        #   - { type: function, config: { tools: [{ name: "web:All" }] } }
    - id: Editor
      type: agent
      config:
        role: The first message is a topic, and the others are findings on it. Sum them up in one paragraph.
        params: { max_tokens: 1500 }
  edges:
    - { from: Topic, to: Planner }
    - { from: Topic, to: Editor, trigger: false }
    - from: Planner
      to: Researcher
      dynamic:
        type: map
        split: { type: regex, config: { pattern: '(?m)^\s*\d+[.)]\s*(.+)', group: 1 } }
        config: { max_parallel: 4 }
    - { from: Researcher, to: Editor }
