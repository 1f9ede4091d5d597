# Troupe's settings, with MetaGPT's keys. docs/config.md lists them all; `troupe config` shows what is in force.
#
# Everything here is a comment, so this file hides nothing. With no provider configured, Troupe takes
# OPENAI_API_KEY if it is set, else a running Ollama, else an embedded model: a small one, or
# Granite for tools, plans and the company.
#
# Remove the "# " in front of one llm block. Keep keys out of files that you commit: ${NAME} is read from the
# environment or from .env.

# llm:
#   api_type: openai            # or anthropic, gemini, azure, deepseek, openrouter, groq, mistral, ...
#   model: gpt-5.4-mini
#   api_key: ${OPENAI_API_KEY}

# llm:
#   api_type: ollama
#   model: qwen2.5-coder:7b

# llm:                          # any OpenAI-compatible server, such as vLLM or llama.cpp
#   api_type: openai
#   base_url: http://127.0.0.1:8000/v1
#   model: my-model

# llm:
#   api_type: embedded
#   model: granite-3.3-2b-instruct  # or the path of a GGUF file

# Further models, which a role or an action takes by name: config: "careful"
# models:
#   careful:
#     api_type: anthropic
#     model: claude-sonnet-4-6
#     api_key: ${ANTHROPIC_API_KEY}

# Settings for one role, by its name, class or profile.
# roles:
#   - role: Reviewer
#     llm:
#       temperature: 0.2

# MCP servers, whose tools an action takes by the server's name: tools: ["files"]
# mcp_servers:
#   files:
#     command: npx
#     args: [-y, "@modelcontextprotocol/server-filesystem", ./notes]

# Where model-written code runs.
# sandbox:
#   timeout: 300
#   python: .venv/bin/python

# With this, long-term memory recalls by meaning as well as by keywords.
# embedding:
#   model: text-embedding-3-small
