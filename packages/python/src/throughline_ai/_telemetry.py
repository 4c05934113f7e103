"""OpenTelemetry spans, where the application has a tracer. They hold no conversation text.

The session is in `gen_ai.conversation.id`, and all other attributes begin with `throughline.`.
"""

import time
from typing import Any

from ._rpc import VERSION


def record(name: str, started_ns: int, session: str, attributes: dict[str, Any], failure: str | None = None) -> None:
    """A span that ends now. Only afterwards is it known whether a request was a compaction."""
    try:
        from opentelemetry import trace
    except ImportError:
        return
    ours = {f"throughline.{key}": value for key, value in attributes.items() if value is not None}
    tracer = trace.get_tracer("throughline_ai", VERSION)
    span = tracer.start_span(name, attributes={"gen_ai.conversation.id": session, **ours}, start_time=started_ns)
    if failure is not None:
        span.set_status(trace.StatusCode.ERROR)
        span.set_attribute("error.type", failure)
    span.end(time.time_ns())
