"""Prints the windows that genai-prices lists for the makers' own APIs, as JSON pairs of a model and its tokens."""

import json

from genai_prices.data import providers

MAKERS = {"anthropic", "deepseek", "google", "minimax", "mistral", "moonshotai", "openai", "x-ai", "zhipuai"}

models = [model for provider in providers if provider.id in MAKERS for model in provider.models]
print(json.dumps([(model.id, model.context_window) for model in models if model.context_window]))
