"""An arm of the evaluation: `ask.py SOCKET PEER < history.json > context.json`."""

import json
import os
import socket
import sys

if __name__ == "__main__":
    address, name = sys.argv[1:]
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(address)
        head = json.dumps([name, int(os.environ["THROUGHLINE_BUDGET"])])
        connection.sendall(f"{head}\n".encode() + sys.stdin.buffer.read())
        connection.shutdown(socket.SHUT_WR)
        context = connection.makefile("rb").read()
    if not context:
        sys.exit(f"{name} raised an error")
    sys.stdout.buffer.write(context)
