"""Other projects' compactors, each with its defaults and as near to a budget as its settings go.

A fitted arm picks its setting for each history, by size alone: the one that keeps the most within the budget.
"""

from collections.abc import Callable, Iterable
from typing import Any

import tiktoken
from cliffcompaction.cliff import compact
from cliffcompaction.config import Config
from cliffcompaction.dialects.openai_chat import DIALECT
from cliffcompaction.engine import Engine
from headroom import compress
from langchain.agents.middleware import ClearToolUsesEdit
from langchain_core.messages import convert_to_messages, convert_to_openai_messages, trim_messages
from langchain_core.messages.utils import count_tokens_approximately

Messages = list[dict[str, Any]]

VOCABULARY = tiktoken.get_encoding("o200k_base")


def text_of(message: dict[str, Any]) -> str:
    content = message.get("content") or ""
    texts = [content] if isinstance(content, str) else [part.get("text", "") for part in content]
    calls = [call["function"]["name"] + call["function"]["arguments"] for call in message.get("tool_calls") or []]
    return "".join([message.get("reasoning_content") or "", *texts, *calls])


def overhead(message: dict[str, Any]) -> int:
    """What the evaluation counts beside the text."""
    return 4 * (1 + len(message.get("tool_calls") or []) + (message["role"] == "tool"))


def size(messages: Messages) -> int:
    return sum(len(VOCABULARY.encode_ordinary(text_of(message))) + overhead(message) for message in messages)


def fullest(budget: int, candidates: Iterable[Messages]) -> Messages:
    """The largest within the budget, or else the smallest."""
    sized = [(size(candidate), candidate) for candidate in candidates]
    return min(sized, key=lambda pair: (pair[0] > budget, abs(budget - pair[0])))[1]


def last_fitting(budget: int, steps: int, make: Callable[[int], Messages]) -> Messages:
    """Bisects a setting from 0 to `steps` under which the output only grows."""
    low, high = 0, steps if size(make(0)) <= budget else 0
    while low < high:
        middle = (low + high + 1) // 2
        low, high = (middle, high) if size(make(middle)) <= budget else (low, middle - 1)
    return make(low)


def cliff(messages: Messages, **settings: int) -> Messages:
    sent: Messages = Engine(Config(**settings)).prepare({"messages": messages}, DIALECT).outgoing_body()["messages"]
    return sent


def cliff_fitted(messages: Messages, budget: int) -> Messages:
    """Its proxy at the thresholds around our size. It counts four characters as a token."""
    thresholds = [budget * percent // 100 for percent in range(80, 200, 15)]
    return fullest(budget, [cliff(messages, threshold_tokens=threshold) for threshold in thresholds])


def cliff_one_pass(messages: Messages, budget: int) -> Messages:
    """One summary of the whole history, with limits on its parts. Its proxy would drop the older summaries."""

    def within(step: int) -> Messages:
        letters = 16 * step + 8
        limits = Config(
            keep_recent=1 + step // 4,
            keep_thinking=False,
            thought_max_chars=2 * letters,
            cmd_max_chars=letters,
            result_max_chars=letters,
            human_max_chars=10 * letters,
        )
        result = compact(messages, DIALECT, limits)
        return result.messages if result else messages

    return last_fitting(budget, 63, within)


def headroom(messages: Messages, **settings: object) -> Messages:
    compressed: Messages = compress(messages, model="gpt-4o", **settings).messages
    return compressed


def headroom_tightest(messages: Messages, budget: int) -> Messages:
    """It has no budget. These settings ask for the most that it can save."""
    everything = {"compress_user_messages": True, "protect_recent": 0, "protect_analysis_context": False}
    return headroom(messages, model_limit=budget, target_ratio=0.1, min_tokens_to_compress=25, **everything)


def trim(messages: Messages, max_tokens: int, **settings: object) -> Messages:
    kept: Messages = convert_to_openai_messages(
        trim_messages(messages, max_tokens=max_tokens, token_counter="approximate", **settings)
    )
    return kept


def trim_fitted(messages: Messages, budget: int) -> Messages:
    def within(percent: int) -> Messages:
        return trim(messages, budget * (percent + 50) // 100, include_system=True, start_on=("human", "ai"))

    return last_fitting(budget, 127, within)


def clear(messages: Messages, **settings: int) -> Messages:
    edited = convert_to_messages(messages)
    ClearToolUsesEdit(**settings).apply(edited, count_tokens=count_tokens_approximately)
    kept: Messages = convert_to_openai_messages(edited)
    return kept


def clear_fitted(messages: Messages, budget: int) -> Messages:
    """As many of the latest results as fit, and never fewer than its default of three."""
    return last_fitting(budget, 63, lambda more: clear(messages, trigger=0, keep=3 + more, clear_tool_inputs=True))


PEERS: dict[str, Callable[[Messages, int], Messages]] = {
    "cliff": lambda messages, _: cliff(messages),
    "cliff-fitted": cliff_fitted,
    "cliff-one-pass": cliff_one_pass,
    "headroom": lambda messages, _: headroom(messages),
    "headroom-tightest": headroom_tightest,
    "trim": trim,
    "trim-fitted": trim_fitted,
    "clear": lambda messages, _: clear(messages),
    "clear-fitted": clear_fitted,
}
