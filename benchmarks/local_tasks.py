"""Scores a model on ten small tasks, through the real command, sandbox and tools.

    .venv/bin/python benchmarks/local_tasks.py [MODEL]

Each task gets one attempt in a fresh workspace. These tasks are held out: never adjust a prompt
or an example while looking at them.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import platformdirs

SECONDS_FOR_A_TASK = 600


@dataclass(frozen=True)
class Result:
    answer: str
    files: dict[str, str]
    run: Callable[[str], str]  # Runs a command in the sandbox, on what the model left.


@dataclass(frozen=True)
class Task:
    name: str
    prompt: str
    files: dict[str, str]
    check: Callable[[Result], object]


SETTINGS = "[server]\nhost = localhost\nport = 8080\nworkers = 4\n"
STAFF = "name,team,phone\nRuiz,sales,555-0134\nOkafor,design,555-0178\nLindqvist,legal,555-0192\n"

TASKS = [
    Task(
        "Write a page",
        "Create index.html: a short page for my bakery",
        {},
        lambda r: re.search(r"<body.*bak.*</html>", r.files["index.html"], re.I | re.S),
    ),
    Task(
        "Write JSON",
        "Make a file book.json holding a JSON object with title Dune and year 1965.",
        {},
        lambda r: (
            {k: str(v) for k, v in json.loads(r.files["book.json"]).items()}
            == {"title": "Dune", "year": "1965"}
        ),
    ),
    Task(
        "Write a script",
        "Write squares.py, which prints the squares of 1 to 5, one on each line.",
        {},
        lambda r: r.run("python3 squares.py").split() == ["1", "4", "9", "16", "25"],
    ),
    Task(
        "Look something up",
        "What is Okafor's phone number? It is in staff.csv.",
        {"staff.csv": STAFF},
        lambda r: "555-0178" in r.answer and "555-0134" not in r.answer,
    ),
    Task(
        "Count lines",
        "How many lines of app.log contain ERROR?",
        {
            "app.log": "".join(
                f"{'ERROR' if n % 6 == 0 else 'INFO'} job {n + 100}\n" for n in range(40)
            )
        },
        lambda r: re.search(r"\b(7|seven)\b", r.answer, re.I),
    ),
    Task(
        "Change a setting",
        "Change the port in settings.ini from 8080 to 9090.",
        {"settings.ini": SETTINGS},
        lambda r: r.files["settings.ini"].strip() == SETTINGS.replace("8080", "9090").strip(),
    ),
    Task(
        "Rename a file",
        "Rename draft.md to final.md.",
        {"draft.md": "# Plan\nShip in May.\n"},
        lambda r: r.files == {"final.md": "# Plan\nShip in May.\n"},
    ),
    Task(
        "Delete by pattern",
        "Delete all the .tmp files here and keep everything else.",
        {"a.tmp": "1", "b.tmp": "2", "report.txt": "3"},
        lambda r: r.files == {"report.txt": "3"},
    ),
    Task(
        "Sort into a file",
        "Sort the lines of fruit.txt alphabetically and save them as sorted.txt.",
        {"fruit.txt": "pear\napple\nmango\ncherry\n"},
        lambda r: r.files["sorted.txt"].split() == ["apple", "cherry", "mango", "pear"],
    ),
    Task(
        "Fix a bug",
        "The add function in calc.py gives wrong results. Find the bug and fix it.",
        {"calc.py": "def add(a, b):\n    return a - b\n"},
        lambda r: (
            r.run("python3 -c 'from calc import add; print(add(2, 3), add(7, 1))'").strip() == "5 8"
        ),
    ),
]


def in_sandbox(command: str, workspace: Path, cache: Path) -> str:
    import asyncio

    from byline.sandbox.backends.discovery import find_backend
    from byline.sandbox.boundary import Boundary
    from byline.sandbox.process import CommandLimits

    async def run() -> str:
        boundary = Boundary(workspace)
        finding = await find_backend("auto", boundary, cache, print)
        if finding.backend is None:
            sys.exit(finding.problem)
        return (await finding.backend.run(command, boundary, CommandLimits(10, 512, 4000))).output

    return asyncio.run(run())


@contextmanager
def daemon(cache: Path) -> Iterator[dict[str, str]]:
    """The environment of a running daemon, which keeps the model loaded from task to task."""
    with tempfile.TemporaryDirectory() as home:
        limits = f"[limits]\nsteps = 10\nseconds = {SECONDS_FOR_A_TASK}\n"
        Path(home, "config.toml").write_text(limits)
        env = os.environ | {"HOME": home, "BYLINE_HOME": home, "BYLINE_CACHE": str(cache)}
        quiet = subprocess.DEVNULL
        serve = [sys.executable, "-m", "byline", "serve", "--port", "0"]
        with subprocess.Popen(serve, env=env, stdout=quiet, stderr=quiet) as process:
            try:
                while process.poll() is None and not any(Path(home).glob("run/*.daemon")):
                    time.sleep(0.1)
                yield env
            finally:
                process.terminate()


def attempt(task: Task, model: str, cache: Path, env: dict[str, str]) -> tuple[bool, dict]:
    with tempfile.TemporaryDirectory() as scratch:
        workspace = Path(scratch).resolve()
        for name, content in task.files.items():
            (workspace / name).write_text(content)
        command = [sys.executable, "-m", "byline", "run", task.prompt, "--model", model, "--json"]
        done = subprocess.run(
            [*command, "--workspace", str(workspace)], env=env, capture_output=True, text=True
        )
        if not done.stdout:
            sys.exit(done.stderr)
        report = json.loads(done.stdout)
        files = {
            p.name: p.read_text(errors="replace")
            for p in workspace.iterdir()
            if p.is_file() and not p.is_symlink()
        }
        result = Result(report["answer"], files, lambda line: in_sandbox(line, workspace, cache))
        try:
            return done.returncode == 0 and bool(task.check(result)), report
        except (
            KeyError,
            ValueError,
            AttributeError,
        ):  # The file is missing, or is not what was asked for.
            return False, report


def score(tasks: list[Task], model: str) -> None:
    cache = Path(os.environ.get("BYLINE_CACHE") or platformdirs.user_cache_dir("byline"))
    print("| Task | Result | Calls | Seconds | Its last words |\n|---|---|---|---|---|")
    results = []
    with daemon(cache) as env:
        for task in tasks:
            began = time.monotonic()
            success, report = attempt(task, model, cache, env)
            admitted = report["error"] or report["answer"].startswith("I could not")
            failure = "fail" if admitted else "false claim"
            results.append("pass" if success else failure)
            said = json.dumps((report["error"] or report["answer"])[:90])
            seconds = round(time.monotonic() - began)
            cells = (task.name, results[-1], len(report["bylines"]), seconds, said)
            print("|", " | ".join(map(str, cells)), "|", flush=True)
    claims = results.count("false claim")
    print(f"\n{model}: {results.count('pass')} of {len(tasks)}, with {claims} false claims")


if __name__ == "__main__":
    score(TASKS, sys.argv[1] if len(sys.argv) > 1 else "local/smollm3-3b")
