"""A model that calls the tool `greet`, and then streams its result."""

import asyncio
import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing, suppress
from typing import Any


def events(last: dict[str, Any]) -> list[str]:
    call = {"index": 0, "id": "call_1", "function": {"name": "greet", "arguments": "{}"}}
    has_result = last["role"] == "tool"
    deltas = [{"content": it} for it in last["content"]] if has_result else [{"tool_calls": [call]}]
    end = {"delta": {}, "finish_reason": "stop" if has_result else "tool_calls"}
    chunks: list[dict[str, Any]] = [{"choices": [{"delta": it}]} for it in deltas]
    chunks.append({"choices": [end], "usage": {"prompt_tokens": 9, "completion_tokens": 9}})
    return [f"data: {it}\n\n" for it in [*map(json.dumps, chunks), "[DONE]"]]


async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with closing(writer), suppress(asyncio.IncompleteReadError, ConnectionError):
        while head := await reader.readuntil(b"\r\n\r\n"):
            length = int(head.lower().partition(b"content-length:")[2].split()[0])
            request = json.loads(await reader.readexactly(length))
            writer.write(b"HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n")
            for event in [*events(request["messages"][-1]), ""]:
                writer.write(f"{len(event):x}\r\n{event}\r\n".encode())


@asynccontextmanager
async def serving_model() -> AsyncIterator[str]:
    """Gives its base URL."""
    async with await asyncio.start_server(answer, "127.0.0.1", 0) as server:
        yield f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
