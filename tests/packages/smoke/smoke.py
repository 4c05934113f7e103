"""The least that the installed wheel must do, on any platform. The release workflow runs it."""

from throughline_ai import Throughline

with Throughline(home="python-archive") as line:
    session = line.session("demo")
    session.prepare([{"role": "user", "content": "Batch B-4471 was held."}], window=128_000)
    assert "B-4471" in session.search("which batch was held").text
