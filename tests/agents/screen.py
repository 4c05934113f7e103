"""An agent's interactive screen, in a tmux server of its own."""

import shlex
import time
from collections.abc import Callable

from hosts import PATIENCE_SECONDS, Host


class Screen:
    def __init__(self, host: Host, command: list[str]) -> None:
        self.host, self.is_open = host, True
        # Some agents keep no scrollback, so the screen is tall.
        self.tmux("new-session", "-d", "-x", "170", "-y", "400", shlex.join(command))

    def tmux(self, *arguments: str) -> str:
        # A socket's path must be short, so it is named from the project's folder.
        return self.host.run("tmux", "-S", f"../tmux-{id(self)}", "-f", "/dev/null", *arguments)

    def text(self) -> str:
        """All that it shows, and has scrolled out."""
        return self.tmux("capture-pane", "-p", "-J", "-S", "-")

    def wait_until(self, holds: Callable[[str], bool]) -> str:
        deadline = time.monotonic() + PATIENCE_SECONDS / 2
        while not holds(text := self.text()):
            assert time.monotonic() < deadline, text
            time.sleep(0.3)
        return text

    def wait_for(self, words: str) -> str:
        return self.wait_until(lambda text: words in text)

    def press(self, *keys: str) -> None:
        self.tmux("send-keys", *keys)

    def enter(self, line: str) -> None:
        before = self.text().count(line)
        self.press("-l", line)
        self.wait_until(lambda text: text.count(line) > before)
        # An Enter that comes with the text is taken for a part of a paste.
        time.sleep(0.5)
        self.press("Enter")

    def close(self) -> None:
        if self.is_open:
            self.tmux("kill-server")
        self.is_open = False
