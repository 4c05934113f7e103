"""Lets an LLM agent work for ever in a finite context.

    with Throughline(home="archive") as line:
        session = line.session("demo")
        request = session.prepare(messages, window=128_000).request
        print(session.search("which batch was held").text)

The adapters are in `throughline_ai.langchain`, `throughline_ai.openai_agents` and `throughline_ai.pydantic_ai`.
"""

from ._rpc import VERSION
from .async_client import AsyncSession, AsyncThroughline
from .client import Session, Throughline
from .errors import (
    AmbiguousError,
    BusyError,
    CannotFitError,
    InputError,
    ModelError,
    NotFoundError,
    ProcessError,
    SearchIndexError,
    StorageError,
    ThroughlineError,
    UsageError,
    VersionError,
)
from .types import (
    Answer,
    Failure,
    Format,
    Found,
    Hit,
    Ingested,
    NoteRequest,
    Overflow,
    Page,
    Pin,
    Prepared,
    Report,
    SessionInfo,
    Settings,
    Status,
    Tool,
    Usage,
)

__version__ = VERSION
__all__ = [
    "AmbiguousError",
    "Answer",
    "AsyncSession",
    "AsyncThroughline",
    "BusyError",
    "CannotFitError",
    "Failure",
    "Format",
    "Found",
    "Hit",
    "Ingested",
    "InputError",
    "ModelError",
    "NotFoundError",
    "NoteRequest",
    "Overflow",
    "Page",
    "Pin",
    "Prepared",
    "ProcessError",
    "Report",
    "SearchIndexError",
    "Session",
    "SessionInfo",
    "Settings",
    "Status",
    "StorageError",
    "Throughline",
    "ThroughlineError",
    "Tool",
    "Usage",
    "UsageError",
    "VersionError",
]
