"""Messages from a Telegram double to a daemon that is killed again and again, with SIGKILL.

Each message must be in the transcript exactly once, and be answered in the chat. With `--sabotage`,
the daemon is patched to hand messages over carelessly, to show that this check can fail.
"""

import argparse
import json
import math
import random
import re
import sqlite3
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any

from benchmarks.proxy_rig import byline, environment
from tests.doubles import DOUBLES
from tests.doubles.provider import Turn
from tests.doubles.telegram import Telegram

SETTINGS = """
default = "double/{model.models[0]}"
lanes.double = {{ kind = "anthropic", base_url = "{model.url}", key_env = "MODEL_KEY" }}
[channels.tg]
kind = "telegram"
url = "{telegram.url}"
token_env = "BOT_TOKEN"
workspace = "{workspace}"
"""
# Marks a message as handled before or after the session has it, not in the same transaction.
SABOTAGE = """
import asyncio, sys
from msgspec.structs import replace
from byline.interfaces.cli.entry import main
from byline.server.sessions.manager import SessionManager

fault, send = sys.argv.pop(1), SessionManager.send

async def careless(self, info, message, origin):
    def mark(database):
        with database.write() as connection:
            message.also(connection)

    steps = [
        lambda: self.store.write(mark),
        lambda: asyncio.sleep(0.2),
        lambda: send(self, info, replace(message, also=None), origin),
    ]
    for step in steps if fault == "lose" else reversed(steps):
        await step()

SessionManager.send = careless
main()
"""
MARK = re.compile(r"message-\d+")
MOMENTS = ("start", "acknowledged", "model", "sent", "random")
PATIENCE = 120


class Rig:
    def __init__(self, folder: Path, seed: int, sabotage: str | None) -> None:
        self.home, self.chance = folder / "home", random.Random(seed)
        self.telegram, self.model = Telegram(), DOUBLES["anthropic"]()
        self.written: list[str] = []
        self.model.improvise = self._answer
        self._was_asked = threading.Event()
        self._delays = random.Random(seed + 1)
        self._env = environment(self.home)
        self._env |= {"MODEL_KEY": self.model.key, "BOT_TOKEN": self.telegram.token}
        self._program = ["-c", SABOTAGE, sabotage] if sabotage else ["-m", "byline"]
        self.home.mkdir(mode=0o700)
        (workspace := folder / "workspace").mkdir()
        settings = SETTINGS.format(model=self.model, telegram=self.telegram, workspace=workspace)
        (self.home / "config.toml").write_text(settings)

    def start(self) -> "subprocess.Popen[bytes]":
        command = [sys.executable, *self._program, "serve", "--port", "0"]
        with (self.home / "daemon.log").open("ab") as log:
            daemon = subprocess.Popen(command, env=self._env, stdout=subprocess.PIPE, stderr=log)
        assert daemon.stdout
        if not daemon.stdout.readline():
            raise RuntimeError((self.home / "daemon.log").read_text())
        return daemon

    def pair(self) -> None:
        command = [sys.executable, "-m", "byline", "channels", "pair", "tg"]
        shown = subprocess.run(command, env=self._env, capture_output=True, check=True, text=True)
        self.telegram.write(shown.stdout.split()[0])
        wait_until(lambda: self.telegram.sent)

    def write(self) -> None:
        self.written.append(f"message-{len(self.written)}")
        self.telegram.write(self.written[-1])

    def go_on_until(self, moment: str) -> None:
        """Writes a few messages, some of which steer a turn, and returns at that moment."""
        sent = len(self.telegram.sent)
        self._was_asked.clear()
        self.write()
        conditions: dict[str, Callable[[], object]] = {
            "acknowledged": lambda: not self.telegram.updates,
            "model": self._was_asked.is_set,
            "sent": lambda: len(self.telegram.sent) > sent,
        }
        for _ in range(self.chance.randrange(3)):
            time.sleep(self.chance.uniform(0, 0.3 if moment == "random" else 0.02))
            self.write()
        wait_until(conditions.get(moment, lambda: True), 10)
        if moment in ("model", "sent") and self.chance.random() < 0.5:
            self.write()
        time.sleep(self.chance.uniform(0, 1) if moment == "random" else self.chance.expovariate(25))

    def answered(self) -> Counter[str]:
        return Counter(mark for it in self.telegram.sent for mark in MARK.findall(it["text"]))

    def is_idle(self) -> bool:
        work = (
            "SELECT 1 FROM channel_inbox WHERE handled IS NULL",
            "SELECT 1 FROM sessions WHERE active IS NOT NULL",
            "SELECT 1 FROM notifications, channels WHERE id > notified",
            "SELECT 1 FROM channel_outbox WHERE state = 'waiting'",
        )
        return not self.telegram.updates and not self.query(" UNION ".join(work))

    def query(self, statement: str) -> list[Any]:
        with closing(sqlite3.connect(self.home / "byline.db")) as store:
            return [row[0] for row in store.execute(statement)]

    def _answer(self, request: dict[str, Any]) -> Turn:
        """It names each message that it has not yet answered."""
        self._was_asked.set()
        time.sleep(self._delays.uniform(0, 0.15))
        marks = {
            role: MARK.findall(json.dumps([it for it in request["messages"] if it["role"] == role]))
            for role in ("user", "assistant")
        }
        return Turn(
            " ".join(["Got", *(it for it in marks["user"] if it not in marks["assistant"])])
        )


def wait_until(condition: Callable[[], object], seconds: float = PATIENCE) -> None:
    """Or until the time is up: whatever did not happen shows in the figures."""
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.005)


def judge(written: list[str], stored: list[str], answered: Counter[str]) -> dict[str, int]:
    """All should be 0."""
    counts = Counter(stored)
    return {
        "lost": sum(not counts[it] for it in written),
        "run twice": sum(counts[it] > 1 for it in written),
        "unanswered": sum(not answered[it] for it in written),
        "out of order": int([*counts] != [it for it in written if counts[it]]),
    }


def run(
    folder: Path, kills: int, seed: int, sabotage: str | None = None, minutes: float = math.inf
) -> tuple[dict[str, int], dict[str, int]]:
    """Returns the figures, and the faults."""
    rig = Rig(folder, seed, sabotage)
    with closing(rig.telegram), closing(rig.model):
        number, deadline = -1, time.monotonic() + 60 * minutes
        while (number := number + 1) <= kills:
            if time.monotonic() > deadline:
                kills = number
            print(f"Kills: {number}", end="\r", file=sys.stderr)
            with rig.start() as daemon:
                try:
                    if number == 0:
                        rig.pair()
                    if number < kills:
                        rig.go_on_until(MOMENTS[(number + 1) % len(MOMENTS)])
                    else:
                        wait_until(rig.is_idle)
                finally:
                    daemon.kill()
            if number < kills and rig.chance.random() < 0.3:
                rig.write()  # While it is down.
    entries = map(json.loads, rig.query("SELECT entry FROM transcript ORDER BY time, position"))
    asked = [it for it in entries if it["type"] == "asked"]
    stored = [mark for it in asked for mark in MARK.findall(json.dumps(it))]
    byline(rig.home, "verify")
    figures = {
        "kills": kills,
        "messages": len(rig.written),
        "steered a turn": sum(bool(it.get("steers")) for it in asked),
        "turns cut short": (rig.home / "daemon.log").read_text().count("was cut short"),
        # Telegram cannot be asked whether a message arrived, so one in doubt is sent again.
        "answers sent again": len(rig.telegram.sent)
        - len({it["text"] for it in rig.telegram.sent}),
    }
    return figures, judge(rig.written, stored, rig.answered())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--sabotage", choices=("lose", "repeat"))
    parser.add_argument("--minutes", type=float, default=math.inf, help="Then it stops early.")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        figures, faults = run(Path(folder), given.kills, given.seed, given.sabotage, given.minutes)
    print(json.dumps(figures | faults, indent=2))
    sys.exit(any(faults.values()))


if __name__ == "__main__":
    main()
