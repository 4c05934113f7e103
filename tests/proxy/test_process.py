"""What only the running program shows: its log, and the variables that it heeds."""

import http.client
import json
import select
import socket
import socketserver
import threading

import pytest

from process import Proxy
from rules import ANTHROPIC, CHAT, RESPONSES

HELLO = [{"role": "user", "content": "Hello."}]


def post(proxy, path, body, session="s"):
    connection = http.client.HTTPConnection("127.0.0.1", proxy.port)
    connection.request("POST", path, json.dumps({"model": "m", **body}), {"x-throughline-session": session})
    status = connection.getresponse().status
    connection.close()
    return status


@pytest.mark.parametrize(
    ("path", "body", "remedy"),
    [
        (RESPONSES, {"input": [{"type": "item_reference", "id": "it"}, *HELLO]}, "`store: false`"),
        (RESPONSES, {"input": HELLO, "previous_response_id": "it"}, "without `previous_response_id`"),
        (ANTHROPIC, {"messages": HELLO, "max_tokens": 9, "thread": {"type": "continue"}}, "without `thread`"),
        ("/model/some.model/converse-stream", {"messages": HELLO}, "Bedrock"),
    ],
)
def test_a_request_that_passes_uncompacted_is_logged_once_a_session_with_the_remedy(start, path, body, remedy):
    proxy = start()
    for session in ("first", "first", "second", "first"):
        post(proxy, path, body, session)
    lines = [line for line in proxy.log.read_text().splitlines() if remedy in line]
    assert len(lines) == 2
    assert all("WARN" in line for line in lines)


class Socks(socketserver.BaseRequestHandler):
    """SOCKS5 without a password. Whatever name is asked for, it connects to the scripted upstream."""

    def handle(self):
        client = self.request
        client.recv(client.recv(2)[1])
        client.sendall(b"\x05\x00")
        self.server.names.append(client.recv(client.recv(5)[4] + 2)[:-2].decode())
        client.sendall(b"\x05\x00\x00\x01" + bytes(6))
        with socket.create_connection(self.server.upstream) as upstream:
            while data := (source := select.select([client, upstream], [], [])[0][0]).recv(1 << 16):
                (upstream if source is client else client).sendall(data)


def test_the_upstream_is_reached_through_a_socks_proxy(upstream, tmp_path):
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Socks) as socks:
        socks.names, socks.upstream, socks.daemon_threads = [], upstream.server_address, True
        threading.Thread(target=socks.serve_forever, args=(0.02,), daemon=True).start()
        proxy = Proxy(
            tmp_path, "http://model.invalid", (), {"ALL_PROXY": f"socks5h://127.0.0.1:{socks.server_address[1]}"}
        )
        status = post(proxy, CHAT, {"messages": HELLO})
        proxy.stop()
        socks.shutdown()
    assert (status, socks.names, len(upstream.accepted)) == (200, ["model.invalid"], 1)
