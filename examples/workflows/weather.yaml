# yaml-language-server: $schema=../../workflow.schema.json
# Tools, a condition and a processor from a module of your own.
#   npx troupe run examples/workflows/weather.yaml "What should I wear in Oslo?" --functions examples/workflows/weather-tools.ts
graph:
  start: [Adviser]
  nodes:
    - id: Adviser
      type: agent
      config:
        role: Look up the weather, and say in one sentence what to wear.
        tooling:
          - type: function
            config:
              tools: [{ name: get_city_num }, { name: get_weather }]
    - id: Result
      type: passthrough
      config: {}
  edges:
    - from: Adviser
      to: Result
      condition: has_words
      process: { type: function, config: { name: add_caveat } }
