"""`throughline mcp`, started from its installed settings by the official Python SDK."""

import json
import os
import subprocess
import tomllib
from pathlib import Path
from typing import Any

import pytest
from mcp import Client, StdioServerParameters
from mcp.types import ImageContent, TextContent

pytestmark = pytest.mark.anyio


@pytest.fixture
def anyio_backend() -> str:
    return "asyncio"


class User:
    def __init__(self, home: Path) -> None:
        self.home = home.resolve()
        self.variables = {"HOME": str(self.home)}
        self.run("install", "codex")

    def run(self, *arguments: str) -> str:
        command = [str(Path(os.environ["THROUGHLINE_BIN"]).resolve()), *arguments]
        return subprocess.run(command, env=self.variables, capture_output=True, text=True, check=True).stdout

    def folder(self, name: str) -> Path:
        (self.home / name).mkdir(exist_ok=True)
        return self.home / name

    def said(self, session: str, folder: str, text: object) -> None:
        """A conversation of one message, archived as the agent's."""
        log, place = self.home / f"{session}.jsonl", str(self.folder(folder))
        record = {"type": "user", "uuid": session, "sessionId": session, "cwd": place}
        log.write_text(json.dumps(record | {"message": {"role": "user", "content": text}}) + "\n")
        self.run("--host", "codex", "ingest", str(log))

    def client(self, folder: str, mode: str = "auto") -> Client:
        server = tomllib.loads((self.home / ".codex/config.toml").read_text())["mcp_servers"]["throughline"]
        start = StdioServerParameters(
            command=server["command"], args=server["args"], env=self.variables, cwd=self.folder(folder)
        )
        return Client(start, mode=mode)


@pytest.fixture
def user(tmp_path: Path) -> User:
    return User(tmp_path)


async def call(client: Client, name: str, **arguments: object) -> dict[str, Any]:
    result = await client.call_tool(name, arguments)
    [content] = result.content
    assert isinstance(content, TextContent)
    reply: dict[str, Any] = json.loads(content.text)
    assert result.is_error == ("error" in reply)
    return reply


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_the_three_tools_work_on_a_folders_only_session(user: User, mode: str) -> None:
    user.said("one", "shop", "Staging listens on port 8443.")
    async with user.client("shop", mode) as client:
        tools = (await client.list_tools()).tools
        read_only = {tool.name: tool.annotations and tool.annotations.read_only_hint for tool in tools}
        assert read_only == {"history_search": True, "history_read": True, "history_pin": False}
        assert all(0 < len(tool.description or "") < 2048 for tool in tools)
        assert "8443" in (await call(client, "history_search", query="staging port"))["text"]
        assert (await call(client, "history_read", reference=1))["text"] == "Staging listens on port 8443."
        await call(client, "history_pin", text="Never push to main.")
    assert "Never push to main." in user.run("pin", "list", "--session", "one")


async def test_a_picture_and_a_pdf_come_back_as_such(user: User) -> None:
    picture = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "iVBORw0KGgo="}}
    document = {"type": "document", "source": {"type": "base64", "media_type": "application/pdf", "data": "JVBERi0x"}}
    user.said("one", "shop", [picture, document])
    async with user.client("shop") as client:
        _, image, resource = (await client.call_tool("history_read", {"reference": 1})).content
    assert isinstance(image, ImageContent)
    assert (image.mime_type, image.data) == ("image/png", "iVBORw0KGgo=")
    assert resource.model_dump()["resource"]["blob"] == "JVBERi0x"


async def test_two_windows_on_one_folder_never_mix(user: User) -> None:
    user.said("left", "shop", "Staging listens on port 8443.")
    user.said("elsewhere", "blog", "Staging listens on port 7000.")
    async with user.client("shop") as client:
        assert (await call(client, "history_search", query="staging"))["matches"] == 1
        user.said("right", "shop", "Staging listens on port 9000.")

        refusal = (await call(client, "history_search", query="staging"))["error"]
        assert [name in refusal for name in ("left", "right", "elsewhere")] == [True, True, False]
        for arguments, ports in [
            ({"session": "left"}, ["8443"]),
            ({"session": "right"}, ["9000"]),
            ({"scope": "project"}, ["8443", "9000"]),
        ]:
            text = (await call(client, "history_search", query="staging", **arguments))["text"]
            assert [port for port in ("7000", "8443", "9000") if port in text] == ports


async def test_a_wrong_argument_gets_the_valid_keys_and_values(user: User) -> None:
    user.said("one", "shop", "Hello.")
    async with user.client("shop") as client:
        assert "query (string)" in (await call(client, "history_search", text="hello"))["error"]
        assert "session|project" in (await call(client, "history_search", query="hello", scope="all"))["error"]
        assert "history_read" in (await call(client, "history_open"))["error"]
        assert (await call(client, "history_search", query="hello"))["matches"] == 1
