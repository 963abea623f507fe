"""Rewrites bot/layout.ld from what a release build with symbols runs at start and in a turn."""

import argparse
import asyncio
import json
import os
import re
import shutil
import sys
import tempfile
import time
from pathlib import Path

from model import serving_model
from websockets.asyncio.server import ServerConnection, serve
from websockets.exceptions import ConnectionClosed

BOT, MEMBER, GROUP = 10000, 20002, 300
PATIENCE_SECONDS = 300
LAYOUT = Path(__file__).parents[2] / "bot/layout.ld"
COMMAND = 'vicky.command({ name: "echo", execute: (ctx, text) => text });'
TOOL = 'vicky.tool({ name: "greet", description: "Greets.", execute: () => "hello" });'
# What differs between builds: Rust's hashes in both manglings, and the compilers' numbered copies.
UNSTABLE = re.compile(r"(?<=17h)[0-9a-f]{16}E.*|(?<=Cs)[0-9A-Za-z]{9,11}_|\.(?:[a-z]+\.)?\d+$")
# A C++ constructor or destructor has two names, and its section may bear either.
TWIN = re.compile(r"^(_ZN(?!.*17h).*?[CD])[12](?=[EI])")


def said(number: int, text: str, is_for_bot: bool = False) -> str:
    mention = [{"type": "at", "data": {"qq": str(BOT)}}] if is_for_bot else []
    return json.dumps(
        {
            "post_type": "message",
            "message_type": "group",
            "sub_type": "normal",
            "time": int(time.time()),
            "self_id": BOT,
            "message_id": number,
            "group_id": GROUP,
            "user_id": MEMBER,
            "sender": {"nickname": "member", "role": "member"},
            "message": [*mention, {"type": "text", "data": {"text": text}}],
        }
    )


async def functions_run(program: Path, home: Path, script: str, request: str) -> set[str]:
    """Runs the bot in `home` until it has heard some chatter and answered `request` with hello."""
    answered = asyncio.Event()

    async def play_qq(link: ServerConnection) -> None:
        data = {"user_id": BOT, "nickname": "Vicky", "message_id": 1, "online": True}
        hello = {"post_type": "meta_event", "meta_event_type": "lifecycle", "self_id": BOT}
        try:
            for event in json.dumps(hello), said(1, "早上好"), request:
                await link.send(event)
            async for frame in link:
                call = json.loads(frame)
                answer = {"status": "ok", "retcode": 0, "echo": call["echo"], "data": data}
                await link.send(json.dumps(answer))
                if "hello" in json.dumps(call.get("params")):
                    answered.set()
        except ConnectionClosed:
            pass

    trace = home / "trace"
    async with serve(play_qq, "127.0.0.1", 0, ping_interval=None) as server, serving_model() as url:
        address = f"127.0.0.1:{server.sockets[0].getsockname()[1]}"
        settings = {
            "baseUrl": url,
            "apiKey": "unused",
            "model": "unused",
            "mode": "VERBOSE",
            # Valgrind is slow.
            "scripts": {"limits": {"*": {"runMs": 60_000, "loadMs": 120_000}}},
            "oneBot": {"url": f"ws://{address}", "groupWhitelist": [GROUP]},
        }
        (home / "config/config.local.json").write_text(json.dumps(settings))
        (home / "config/scripts/own.js").write_text(script)
        tracer = ["--tool=callgrind", "--demangle=no", "--compress-strings=no", "--quiet"]
        command = ["valgrind", *tracer, f"--callgrind-out-file={trace}", str(program), "run"]
        # VICKY_CONFIG and its like would start the developer's own bot.
        environment = {"PATH": os.environ["PATH"]}
        bot = await asyncio.create_subprocess_exec(*command, cwd=home, env=environment)
        outcomes = [asyncio.create_task(answered.wait()), asyncio.create_task(bot.wait())]
        try:
            await asyncio.wait(outcomes, timeout=PATIENCE_SECONDS, return_when="FIRST_COMPLETED")
            if not answered.is_set():
                raise RuntimeError(f"{program} did not answer")
            # For the background work that follows a start.
            await asyncio.sleep(5)
        finally:
            if bot.returncode is None:
                bot.terminate()
            await bot.wait()
    names, is_ours = set(), False
    for line in trace.read_text().splitlines():
        if line.startswith("ob="):
            # Callgrind knows no file for what lies outside `.text`, as all of the last layout does.
            is_ours = line in (f"ob={program}", "ob=???")
        elif is_ours and (name := re.fullmatch(r"fn=([A-Za-z_][\w$.]*)(?:'\d+)?", line)):
            names.add(UNSTABLE.sub("*", TWIN.sub(r"\1?", name[1])))
    return names


def rules(names: set[str]) -> str:
    return "".join(f"    *(.text.{name})\n" for name in sorted(names))


async def main(program: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        bare, starter, turn = (Path(folder, it) for it in ("bare", "starter", "turn"))
        (bare / "config/scripts").mkdir(parents=True)
        (bare / "config/config.json").write_text("{}")
        shutil.copytree(bare, turn)
        shutil.copytree(LAYOUT.with_name("starter"), starter / "config")
        always = await functions_run(program, bare, COMMAND, said(2, "/echo hello"))
        if len(always) < 1000:
            sys.exit(f"{program} has no symbols: build it with CARGO_PROFILE_RELEASE_STRIP=none")
        with_starter = await functions_run(program, starter, COMMAND, said(2, "/echo hello"))
        in_turn = await functions_run(program, turn, TOOL, said(3, "Greet me.", is_for_bot=True))
    LAYOUT.write_text(
        "/* Written by tests/layout/record.py; see docs/performance.md. */\n"
        "SECTIONS {\n  .text.start : {\n"
        "    /* Initialisers, and what the compilers take for rare, such as growing a table */\n"
        "    *(.text.startup .text.startup.* .text.unlikely.*)\n"
        f"    /* Every start */\n{rules(always)}"
        f"    /* The starter's TypeScript, Lua, skills and memory */\n{rules(with_starter - always)}"
        f"    /* A turn with a tool call */\n{rules(in_turn - with_starter - always)}"
        "  }\n} INSERT BEFORE .text;\n"
    )


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("program", type=Path)
asyncio.run(main(parser.parse_args().program.resolve()))
