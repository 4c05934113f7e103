name: throughline
version: 0.1.0
description: A context engine that archives every message, keeps what matters word for word, and searches the rest.
hooks:
  - pre_llm_call
  - pre_api_request
  - post_api_request
  - post_llm_call
