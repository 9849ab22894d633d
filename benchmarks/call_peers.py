"""What `benchmarks.calls` times beside mcr: `call_peers.py aiohttp|inspect REQUESTS CONCURRENCY`. Imports no mcr."""

import asyncio
import json
import os
import sys
from pathlib import Path
from typing import Any


async def with_aiohttp(bodies: list[dict[str, Any]], concurrency: int) -> None:
    import aiohttp

    waiting = iter(bodies)

    async def work(session: aiohttp.ClientSession) -> None:
        for body in waiting:
            async with session.post(f"{os.environ['OPENAI_BASE_URL']}/chat/completions", json=body) as response:
                json.loads((await response.json())["choices"][0]["message"]["content"])

    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=concurrency)) as session:
        await asyncio.gather(*(work(session) for _ in range(concurrency)))


def with_inspect(bodies: list[dict[str, Any]], concurrency: int) -> None:
    """Its quickest settings: no display, no scorer, and its log written only at the end."""
    from inspect_ai import Task, eval  # type: ignore[import-not-found]
    from inspect_ai.dataset import Sample  # type: ignore[import-not-found]

    schema = bodies[0]["response_format"]["json_schema"]
    [log] = eval(
        Task(dataset=[Sample(input=body["messages"][0]["content"]) for body in bodies]),
        model=f"openai-api/openai/{bodies[0]['model']}",
        response_schema={"name": schema["name"], "json_schema": schema["schema"], "strict": True},
        max_connections=concurrency,
        max_samples=2 * concurrency,
        display="none",
        log_realtime=False,
        log_buffer=len(bodies),
    )
    if log.status != "success":
        raise SystemExit(str(log.error))


if __name__ == "__main__":
    peer, folder, in_flight = sys.argv[1:]
    files = sorted(Path(folder).glob("*.jsonl"))
    requests = [json.loads(line)["body"] for file in files for line in file.read_bytes().splitlines()]
    if peer == "inspect":
        with_inspect(requests, int(in_flight))
    else:
        asyncio.run(with_aiohttp(requests, int(in_flight)))
