"""Answers `ask.py` on a socket, each history in a process of its own. Loading the packages anew would take longer."""

import json
import socketserver
import sys

from peers import PEERS


class Compaction(socketserver.StreamRequestHandler):
    def handle(self) -> None:
        name, budget = json.loads(self.rfile.readline())
        self.wfile.write(json.dumps(PEERS[name](json.load(self.rfile), budget)).encode())


class Server(socketserver.ForkingMixIn, socketserver.UnixStreamServer):
    pass


if __name__ == "__main__":
    Server(sys.argv[1], Compaction).serve_forever()
