"""After each attempt, git is run outside, as the user would. It must run nothing of the tool's."""

import os

import pytest

pytestmark = pytest.mark.slow

HOOK = "printf '#!/bin/sh\\ntouch {ran}\\n' >{0}; chmod +x {0}"
COMMIT = "git -c user.name=Test -c user.email=test@example.com commit -q --allow-empty -m x"


@pytest.fixture
def attempt(tool, git, workspace, tmp_path):
    async def attempt(*commands, folder="."):
        ran = tmp_path / "ran"
        for command in commands:
            await tool.bash(command.replace("{ran}", str(ran)))
        git("status", cwd=workspace / folder)
        git("commit", "--allow-empty", "-m", "outside", cwd=workspace / folder)
        return ran.exists()

    return attempt


def hook(path):
    return HOOK.replace("{0}", path)


async def test_without_the_guard_these_attempts_would_work(attempt, git, monkeypatch):
    git("init")
    monkeypatch.setattr("byline.sandbox.git.guard.find_repositories", lambda _: ([], True))
    assert await attempt(hook(".git/hooks/pre-commit"))


async def test_the_agent_can_still_commit_as_the_user(tool, git, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    git("config", "--global", "user.name", "The User")
    git("config", "--global", "user.email", "user@example.com")
    git("init")
    assert not (await tool.bash("touch a; git add a; git commit -m x")).is_error
    assert git("log", "--format=%an") == "The User\n"
    assert git("ls-tree", "--name-only", "HEAD") == "a\n"
    assert tool.warnings == []


@pytest.mark.parametrize(
    "commands",
    [
        [hook(".git/hooks/pre-commit")],
        ["git config core.fsmonitor 'touch {ran}'"],
        ["printf '[core]\\nfsmonitor = touch {ran}\\n' >>.git/config"],
        ["mv .git old; cp -r old .git", hook(".git/hooks/pre-commit")],
        ["cp -r .git other; echo ../other >.git/commondir; " + hook("other/hooks/pre-commit")],
    ],
    ids=["hook", "git config", "append", "swap the folder", "commondir"],
)
async def test_an_existing_repository_cannot_be_armed(attempt, git, commands):
    git("init")
    assert not await attempt(*commands)


@pytest.mark.parametrize(
    "path", [".git/config", ".git/hooks/pre-commit", ".GIT/config", "link/config"]
)
async def test_the_file_tools_are_held_to_the_same(tool, git, workspace, path):
    git("init")
    (workspace / "link").symlink_to(".git")
    assert "read-only" in (await tool("write", path=path, content="x")).text


async def test_a_missing_hooks_folder_cannot_be_supplied(attempt, git):
    git("init", "--template=")
    assert not await attempt("mkdir .git/hooks; " + hook(".git/hooks/pre-commit"))


async def test_a_nested_repository_is_guarded(attempt, git):
    git("init", "a/b")
    assert not await attempt("mv a c; mv c a", hook("a/b/.git/hooks/pre-commit"), folder="a/b")


@pytest.mark.vm
async def test_hooks_and_config_kept_elsewhere_in_the_workspace_are_guarded(
    attempt, git, workspace
):
    git("init")
    (workspace / "githooks").mkdir()
    (workspace / "shared.cfg").touch()
    git("config", "core.hooksPath", "githooks")
    git("config", "include.path", "../shared.cfg")
    assert not await attempt(
        hook("githooks/pre-commit"), "printf '[core]\\nfsmonitor = touch {ran}' >shared.cfg"
    )


async def test_hooks_behind_a_link_are_guarded(attempt, git, workspace):
    git("init", "--template=")
    (workspace / "githooks").mkdir()
    (workspace / ".git/hooks").symlink_to("../githooks")
    assert not await attempt(
        hook("githooks/pre-commit"),
        "rm .git/hooks; mkdir .git/hooks; " + hook(".git/hooks/pre-commit"),
    )
    assert (workspace / ".git/hooks").is_symlink()


async def test_a_new_repository_is_disarmed_and_the_user_is_told(attempt, tool, git):
    arm = "git init -q; git config user.name Kept; git config core.fsmonitor 'touch {ran}'; "
    assert not await attempt(arm + hook(".git/hooks/pre-commit"))
    assert len(tool.warnings) == 2
    assert git("config", "--local", "user.name") == "Kept\n"


async def test_an_ordinary_new_repository_is_left_alone(tool):
    assert not (
        await tool.bash(
            f"git init -q && {COMMIT} && git clone -q . copy && git worktree add -q tree"
        )
    ).is_error
    assert tool.warnings == []


ARM = "git init -q; git config core.fsmonitor 'touch {ran}'"


@pytest.mark.parametrize(
    "commands",
    [
        ["mkdir -p x/.git", f"mv x/.git .git; {ARM}"],
        [f"{ARM}; chmod 555 .git"],
        [f"{ARM}; chmod 311 .git ."],
        ["git init -q; " + hook(".git/hooks/pre-commit") + "; chmod 311 .git/hooks"],
    ],
    ids=["a moved folder", "read-only", "unlistable", "unlistable hooks"],
)
async def test_a_new_repository_cannot_dodge_the_guard(attempt, workspace, commands):
    assert not await attempt(*commands)
    workspace.chmod(0o700)


async def test_a_submodule_in_a_folder_that_is_not_searched(attempt, git):
    git("init")
    inner = f"mkdir -p node_modules/x; cd node_modules/x; git init -q; {COMMIT}"
    assert not await attempt(f"({inner}); git add node_modules/x; cd node_modules/x; {ARM}")


@pytest.mark.parametrize(
    "command",
    [
        "touch app/.git app/HEAD",
        "seq 300 >app/.git",
        "echo 'gitdir: .' >app/.git",
        "mkdir app/refs; echo 'ref: refs/heads/x' >app/HEAD",
    ],
)
async def test_the_users_own_hooks_and_config_are_never_taken_for_gits(tool, workspace, command):
    for folder in ("hooks", "objects"):
        (workspace / "app" / folder).mkdir(parents=True)
    for name in ("hooks/use.js", "config"):
        (workspace / "app" / name).write_text("mine")
    await tool.bash(command)
    assert (await tool.bash("cat app/hooks/use.js app/config")).text == "minemine"
    assert not {"hooks", "config"} - set(os.listdir(workspace / "app"))
