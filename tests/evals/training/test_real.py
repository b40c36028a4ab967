"""The real embedded server, and the real TRL."""

import json
import os
import subprocess
import sys

import pytest
from gguf import GGUFReader

from byline.core.config import Home, Settings
from byline.llm.local.model_cache import file_on_disk, weights_of
from byline.llm.routing import resolve
from tests.commands import command
from tests.doubles import Turn, call
from tests.evals.training import trl_env
from tests.proxy.harness import hello
from tests.proxy.sdks import TALKS
from tests.support import ROOT, on_one_core

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("model")]

MODEL = "local/smollm2-135m-instruct"


def vocabulary(cache):
    field = GGUFReader(file_on_disk(cache, weights_of(resolve(MODEL, Settings())))).fields
    return field["tokenizer.ggml.tokens"].contents()


def test_trl_trains_on_each_format(gateway, cli, cache, tmp_path):
    python, env = trl_env.install(cache)
    cli("consent", "on")
    receipts = []
    for arguments in ({"city": "Oslo"}, {"days": 3}):
        gateway.own.script = [
            Turn(calls=[call("weather", **arguments)], thinking="Hmm"),
            Turn("Sun."),
        ]
        talk = TALKS["chat"](gateway, question="Weather?")
        talk.ask(gateway.own.name)
        receipts.append(gateway.receipt.id)
        talk.answer()
        talk.ask(gateway.own.name)
    gateway.send("chat", hello("chat", gateway.own.name))  # A row with no tools.
    cli("export", "-f", "sft", tmp_path / "sft.jsonl")
    cli("feedback", receipts[0], "--over", receipts[1])
    for receipt, thumb in zip(receipts, ("up", "down"), strict=True):
        cli("feedback", receipt, thumb)
    for form in ("dpo", "kto"):
        cli("export", "-f", form, tmp_path / f"{form}.jsonl")

    script = ROOT / "tests/evals/training/trl_loads.py"
    done = subprocess.run(
        [python, script, tmp_path], env=os.environ | env, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr[-3000:]
    for form in ("sft", "dpo", "kto"):
        read = (tmp_path / f"{form}.txt").read_text()
        for piece in ('TOOL {"name": "weather"', "<think>Hmm", '{"city": "Oslo"}', '{"days": 3}'):
            assert piece in read, (form, read)


def test_the_example_closes_the_loop(byline, cache, tmp_path):
    python, env = trl_env.install(cache)
    script, folder = ROOT / "examples/close_the_loop/loop.py", tmp_path / "loop"
    small = ("--tasks", "1", "--attempts", "1", "--held-out", "4", "--min-score", "0")
    with on_one_core():
        done = subprocess.run(
            [sys.executable, script, folder, "--python", python, *small],
            env=byline.env | env,
            capture_output=True,
            text=True,
        )
    assert done.returncode == 0, done.stderr[-3000:]
    assert "not enough data" in done.stdout

    row, words = (
        json.loads((folder / "rollouts.jsonl").read_text().split("\n")[0]),
        vocabulary(cache),
    )
    prompt, completion = (
        "".join(words[n] for n in row[it]) for it in ("prompt_ids", "completion_ids")
    )
    assert prompt.startswith("<|im_start|>system") and prompt.endswith("<|im_start|>assistantĊ")
    assert "WriteĠtheĠword" in prompt and "{" in completion
    assert len(row["logprobs"]) == len(row["completion_ids"]) and row["logprobs"][0] <= 0
    assert (row["sampling"]["temperature"], row["policy_version"]) == (0.7, "smollm2-135m-instruct")

    home = Home(folder / "home", cache)
    (report,) = command(home, "experiment", "report", "--json").rows
    assert sum(arm["metrics"]["feedback"]["conversations"] for arm in report["arms"]) == 4
    byline.env["BYLINE_HOME"] = str(home.root)
    ask = ("rollout", folder / "learn.jsonl", "-n", 1, "--max-steps", 1, "--max-tokens", 8)
    (tuned,) = byline.rows(*ask, "--model", "local/smollm2-135m-v2")
    assert tuned["steps_with_token_ids"] == 1
