"""When a model may be asked for a hand-over note. The engine sees only a copy of the messages, without the options."""

from collections.abc import Mapping
from typing import Any

# Options by which a provider runs tools that the request does not list, or keeps the reply for later.
EFFECTS = ("mcp_servers", "web_search_options", "container", "conversation", "background", "prompt", "plugins")
# Options that demand JSON, and those that can hold such a demand under `format`.
FORMATS = ("response_format", "output_format", "response_schema")
FORMAT_HOLDERS = ("text", "output_config")


def allows_note(options: Mapping[str, Any]) -> bool:
    """Whether a request with these options can be answered in plain words, and has no effect at the provider."""
    choice = options.get("tool_choice")
    is_free = (choice.get("type") if isinstance(choice, Mapping) else choice) in (None, "auto", "none")
    holders = (options.get(key) for key in FORMAT_HOLDERS)
    formats = [*map(options.get, FORMATS), *(it.get("format") for it in holders if isinstance(it, Mapping))]
    is_plain = all(format in (None, {"type": "text"}) for format in formats)
    could_act = any(options.get(key) not in (None, False, []) for key in EFFECTS)
    only_functions = all(map(_is_function, options.get("tools") or []))
    more = options.get("extra_body")
    return is_free and is_plain and only_functions and not could_act and (not more or allows_note(more))


def name_of(tool: Any) -> str | None:
    """Of a tool in the form of OpenAI, Anthropic or Bedrock."""
    if not isinstance(tool, dict):
        return None
    name: str | None = (tool.get("function") or tool.get("toolSpec") or tool).get("name")
    return name


def _is_function(tool: Any) -> bool:
    """Any other may be one that the provider runs itself."""
    if isinstance(tool, dict) and tool.keys() == {"function_declarations"}:
        return True
    return name_of(tool) is not None and tool.get("type", "function") in ("function", "custom")
