import json
from pathlib import Path

import pytest

from byline.core.errors import UsageError
from byline.evals.training.tasks import read_tasks
from tests.doubles import Turn, bash, refusal
from tests.doubles.trainers import NoIdsDouble, spelt

GOOD = b'{"prompt": "Hi", "check": "true"}'


def tasks_file(workspace, *tasks):
    (path := workspace / "tasks.jsonl").write_text("\n".join(map(json.dumps, tasks)))
    return path


@pytest.mark.slow
def test_groups_of_attempts_are_scored_in_fresh_sandboxes(byline, trainer, workspace, cli, home):
    lab = trainer()
    home.instructions.write_text("The user's own instructions.")
    file = tasks_file(
        workspace,
        {
            "id": "double",
            "prompt": "Double it",
            "files": {"in/n": "21"},
            "setup": "cp in/n n; test ! -e out",
            "check": "sh check.sh",
            "check_files": {"check.sh": 'test "$(cat out)" = 42'},
        },
        {"prompt": "Say it", "check": 'echo noise; echo "score: 0.${#BYLINE_ANSWER}"; ls nothing'},
    )
    lab.script = [
        *(bash("echo $(($(cat n) * 2)) >out; ls; pwd"), Turn("Done.")),
        *(bash("echo 'exit 0' >check.sh"), Turn("Done.")),
        *(Turn("'; $(x)"), Turn("ab")),
    ]
    options = ("-n", 2, "-m", lab.name, "--temperature", 0.7, "--seed", 5, "--max-tokens", 99)
    done = byline("rollout", file, *options, "--version", "v1", "--consent", "--json")
    results = [json.loads(line) for line in done.stdout.splitlines()]
    assert [(it["task"], it["attempt"], it["reward"]) for it in results] == [
        ("double", 1, 1), ("double", 2, 0), ("2", 1, 0.7), ("2", 2, 0.2),
    ]  # fmt: skip
    assert "export" not in done.stderr
    assert [it["seed"] for it in lab.requests] == [5, 5, 6, 6, 5, 6]
    *listed, folder = lab.requests[1]["messages"][-1]["content"].split()
    assert listed == ["in", "n", "out"] and not Path(folder).exists()
    assert "own instructions" not in json.dumps(lab.requests)

    rows = cli("export", "-f", "rollouts").rows
    assert [it["reward"] for it in rows] == [1, 1, 0, 0, 0.7, 0.2]
    assert [it["group"] for it in rows[::2]] == [it["group"] for it in results[:3]]
    assert rows[0]["sampling"] == {"temperature": 0.7, "seed": 5, "max_tokens": 99}
    assert rows[0]["policy_version"] == "v1" and "Double it" in spelt(rows[0]["prompt_ids"])
    assert len(cli("export", "-f", "sft", "--min-score", 1).rows) == 1
    assert cli("trainer").stdout == "" and cli("consent", "--json").rows[0]["attempts"] == 4
    assert cli("sessions").stdout == "" and not home.snapshots.exists()


@pytest.mark.slow
def test_an_attempt_cannot_escape_its_check(byline, model, workspace):
    model.script = [bash("touch tests"), Turn("Done.")]
    task = {"prompt": "Hi", "check": "true", "check_files": {"tests/a": ""}}
    assert byline.rows("rollout", tasks_file(workspace, task), "-n", 1)[0]["reward"] == 0


@pytest.mark.slow
def test_it_says_first_what_could_not_be_exported(byline, model, workspace):
    model.script = [Turn("Hi.")]
    file = tasks_file(workspace, {"prompt": "Hi", "check": "true"})
    done = byline("rollout", file, "-n", 1)
    warnings = done.stderr.partition("Mean reward")[0]
    assert "no consent" in warnings and "its model is closed" in warnings
    assert "No token ids" in warnings and "reward 1" in done.stdout


@pytest.mark.slow
def test_faults_are_not_scored_as_failures_of_the_policy(byline, trainer, workspace, cli):
    lab = trainer(NoIdsDouble)
    byline.without_retries()
    lab.script = [refusal(500, "Out of memory"), Turn("Hi."), bash("true")]
    file = tasks_file(
        workspace,
        {"prompt": "Hi", "setup": "echo broken; false", "check": "true"},
        {"prompt": "Hi", "check": "false"},
        {"prompt": "Hi", "check": "echo score: many"},
        {"prompt": "Hi", "check": "false"},
    )
    done = byline("rollout", file, "-n", 1, "-m", lab.name, "--max-steps", 1, "--json", status=1)
    *unscored, stopped = map(json.loads, done.stdout.splitlines())
    for result, cause in zip(unscored, ("broken", "Out of memory", "'many'"), strict=True):
        assert result["reward"] is None and cause in result["error"]
    assert stopped["reward"] == 0 and "limit of 1 steps" in stopped["stopped"]
    assert "returned no token ids for 2" in done.stderr
    assert len(cli("feedback", "--json").rows) == 1


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        (b"{", "truncated"),
        (b"[1]", "must be an object"),
        (b'{"prompt": "Hi"}', "needs a check"),
        (b'{"prompt": " ", "check": "true"}', "needs a prompt"),
        (b'{"prompt": "Hi", "check": "true", "set_up": ""}', "Did you mean setup?"),
        (b'{"prompt": "Hi", "check": "true", "files": {"a": 1}}', "files"),
        (b'{"prompt": "Hi", "check": "true", "files": {"../a": ""}}', "inside the workspace"),
        (b'{"prompt": "Hi", "check": "true", "check_files": {"/a": ""}}', "inside the workspace"),
        (b'{"prompt": "Hi", "check": "a\\u0000"}', "NUL"),
        (b'{"prompt": "Hi", "check": "true", "id": 1}', "used twice"),
        (b'{"prompt": "caf\xe9", "check": "true"}', "not UTF-8"),
    ],
)
def test_a_malformed_task_is_refused_by_its_line(line, complaint):
    with pytest.raises(UsageError) as raised:
        read_tasks(GOOD + b"\r\n\r\n" + line, "t.jsonl")
    assert str(raised.value).startswith("t.jsonl, line 3: ") and complaint in str(raised.value)


def test_an_ordinary_file_of_tasks_just_works():
    text = '{"Prompt": "a\u2028b", "check": "true", "setup": null}\r\n\r\n'
    for encoding in ("utf-8-sig", "utf-16"):
        assert read_tasks(text.encode(encoding), "t")["1"].prompt == "a\u2028b"
    with pytest.raises(UsageError, match="has no tasks"):
        read_tasks(b"\n", "t")
