"""When the store or the program fails, the agent goes on. node/production.test.ts has the same for the AI SDK."""

import contextlib
import logging
import os
import shutil
import socket
import socketserver
import threading
import time
import uuid
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest
from langchain_anthropic import ChatAnthropic
from throughline_ai import ProcessError, Throughline, UsageError

from chats import (
    EACH_FRAMEWORK,
    ID,
    LangChainChat,
    results_of,
    sent_since,
    talk,
    talk_through_three_compactions,
    talk_until_compacted,
)
from rules import history

POSTGRES = os.environ.get("THROUGHLINE_TEST_POSTGRES")
NEEDS_POSTGRES = pytest.mark.skipif(not POSTGRES, reason="THROUGHLINE_TEST_POSTGRES names no database")
SEARCH = ("history_search", {"query": "heron locker"})


class Relay(socketserver.ThreadingTCPServer):
    """The way to PostgreSQL, which a test can cut."""

    daemon_threads = True

    def __init__(self, monkeypatch):
        super().__init__(("127.0.0.1", 0), socketserver.BaseRequestHandler)
        self.target = urlsplit(POSTGRES)
        self.url = POSTGRES.replace(f":{self.target.port}", f":{self.server_address[1]}")
        self.is_up = True
        self.clients = []
        self._monkeypatch = monkeypatch

    def finish_request(self, request, _):
        if self.is_up:
            self.clients.append(request)
            with socket.create_connection((self.target.hostname, self.target.port)) as server:
                threading.Thread(target=carry, args=(server, request), daemon=True).start()
                carry(request, server)

    def cut(self):
        self.is_up = False
        for client in self.clients:
            with contextlib.suppress(OSError):
                client.shutdown(socket.SHUT_RDWR)

    def restore(self):
        """A minute later, when an adapter tries again even after a slow failure."""
        self.is_up = True
        self._monkeypatch.setattr(
            "throughline_ai._outage.time", SimpleNamespace(monotonic=lambda: time.monotonic() + 60)
        )


def carry(source, target):
    with contextlib.suppress(OSError):
        target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while data := source.recv(1 << 16):
            target.sendall(data)
        target.shutdown(socket.SHUT_RDWR)


@pytest.fixture
def relay(monkeypatch):
    with Relay(monkeypatch) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def on_postgres(relay, tmp_path):
    with Throughline(tmp_path, store=relay.url, caller=f"shop-{uuid.uuid4()}") as line:
        yield line


def warnings(caplog):
    return [it.message for it in caplog.records if it.name == "throughline_ai" and it.levelno >= logging.WARNING]


@NEEDS_POSTGRES
@EACH_FRAMEWORK
def test_an_application_starts_while_postgres_is_down_and_catches_up(on_postgres, relay, upstream, caplog, kind):
    relay.cut()
    chat = kind(on_postgres, upstream)
    assert chat.say("The heron locker is on floor 3.") == "Done."
    assert "cannot be read at the moment" in results_of(chat, upstream, SEARCH)[0]
    assert len(warnings(caplog)) == 1

    relay.restore()
    talk_through_three_compactions(chat, upstream, "The heron locker is on floor 3.")
    assert "Searches" in sent_since(upstream, -1), "the tools have their descriptions"
    assert "floor 3" in results_of(chat, upstream, SEARCH)[0]
    assert len(warnings(caplog)) == 1


@NEEDS_POSTGRES
@EACH_FRAMEWORK
def test_a_compacted_chat_goes_on_from_its_last_request_while_postgres_is_down(
    on_postgres, relay, upstream, caplog, kind
):
    chat = kind(on_postgres, upstream)
    talk_until_compacted(chat, upstream)
    last = history(upstream.accepted[-1].request)
    relay.cut()
    chat.say("The heron locker is on floor 3.")
    chat.say("Thank you.")
    assert history(upstream.accepted[-1].request)[: len(last)] == last
    assert len(warnings(caplog)) == 1

    relay.restore()
    chat.say("Goodbye.")
    assert "floor 3" in on_postgres.session(ID).search("heron locker").text


def test_thinking_that_was_signed_during_an_outage_does_not_stop_the_chat(upstream, tmp_path):
    program = tmp_path / "throughline"
    program.symlink_to(shutil.which("throughline"))
    with Throughline(tmp_path / "archive", program=program) as line:
        chat = LangChainChat(line, upstream, budget=1_500, trigger="now")
        chat.model = ChatAnthropic(model="scripted", base_url=upstream.url, api_key="none", max_retries=0)
        chat.agent = chat.agent_with()
        assert "<history-checkpoint>" in talk(chat, upstream, 2)
        program.unlink()
        line.close()
        assert chat.say("Go on.") == "Done."
    assert upstream.rejections == ["Invalid `signature` in `thinking` block"]
    upstream.rejections.clear()


@EACH_FRAMEWORK
def test_an_application_can_have_the_failure_raised_and_always_gets_its_own_mistakes(line, upstream, tmp_path, kind):
    with pytest.raises(ProcessError, match="cannot start"):
        kind(Throughline(program=tmp_path / "missing"), upstream, on_error="raise").say("Hello.")
    with pytest.raises(UsageError, match="policy"):
        kind(line, upstream, policy="no such").say("Hello.")
    with pytest.raises(UsageError, match="on_error"):
        kind(line, upstream, on_error="ignore")
    assert upstream.accepted == []


def test_a_budget_that_cannot_be_met_gives_way_to_the_default(line, upstream):
    talk_until_compacted(LangChainChat(line, upstream, budget=20), upstream)
