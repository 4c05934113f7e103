"""Throughline as a context engine of Hermes Agent, over a `throughline rpc` child process."""

from typing import Any

from .client import Client, configured_command
from .engine import ThroughlineEngine
from .hooks import Turns


def register(ctx: Any) -> None:
    """Hermes calls this once. No process starts until an agent selects the engine."""
    turns = Turns()
    ctx.register_context_engine(ThroughlineEngine(Client([*configured_command(), "--in-agent"]), turns))
    ctx.register_hook("pre_llm_call", turns.before_turn)
    ctx.register_middleware("llm_request", turns.see_request)
    ctx.register_hook("pre_api_request", turns.before_request)
    ctx.register_hook("post_api_request", turns.after_request)
    ctx.register_hook("post_llm_call", turns.after_turn)
