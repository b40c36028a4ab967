"""Git in a linked worktree, a repository's subfolder and a submodule."""

import asyncio

import pytest
from msgspec.structs import replace

from byline.agent.exposure.sources import is_in_reach
from byline.core.config.settings import PrivacySettings

pytestmark = [pytest.mark.slow, pytest.mark.bubblewrap_only]


@pytest.fixture
def main(tmp_path, git):
    main = tmp_path / "main"
    (main / "app").mkdir(parents=True)
    (main / "app/code.py").write_text("one\n")
    (main / "notes.txt").write_text("the notes of the project\n")
    (main / ".gitignore").write_text("*.log\n")
    git("init", "-qb", "main", cwd=main)
    git("config", "user.name", "Ada", cwd=main)
    git("config", "user.email", "ada@example.com", cwd=main)
    git("remote", "add", "origin", "https://ada:hunter2@example.com/a.git", cwd=main)
    git("config", "http.extraheader", "Authorization: hunter2", cwd=main)
    git("add", ".", cwd=main)
    git("commit", "-qm", "First", cwd=main)
    return main


@pytest.fixture
def linked(main, workspace, git):
    git("worktree", "add", "-qb", "work", str(workspace), cwd=main)


@pytest.fixture
def subfolder(main, tool):
    tool.workspace = main / "app"


async def test_a_commit_in_a_linked_worktree_reaches_the_repository(tool, linked, main, git):
    result = await tool.bash("echo two >app/code.py; git status -s; git add .")
    assert result.text == " M app/code.py"
    result = await tool.bash("git commit -qm Second && git tag v1 && git log --format=%s")
    assert result.text == "Second\nFirst"
    assert git("log", "-1", "--format=%s %an %D", "work", cwd=main) == "Second Ada tag: v1, work\n"
    assert git("status", "-s") == git("fsck", cwd=main) == ""
    assert (main / "app/code.py").read_text() == "one\n"
    result = await tool.bash(
        "git switch -qc more; git commit -qm Third --allow-empty; git repack -qdl"
    )
    assert not result.is_error
    assert git("log", "-1", "--format=%s %D") == "Third HEAD -> more\n"
    assert tool.warnings == []


@pytest.mark.parametrize("command", ["git reset -q", "git switch -qc other", "git status -s"])
async def test_a_commit_that_the_user_makes_meanwhile_stands(tool, linked, workspace, git, command):
    (workspace / "notes.txt").write_text("the user's\n")
    git("add", ".")
    waiting = "touch began.log; until [ -e go.log ]; do sleep 0.05; done"
    running = asyncio.create_task(tool.bash(f"{waiting}; {command}"))
    while not (running.done() or (workspace / "began.log").exists()):
        await asyncio.sleep(0.05)
    git("commit", "-qm", "Mine")
    (workspace / "go.log").touch()
    assert ("were not kept" in (await running).text) == ("status" not in command)
    assert git("status", "-sb") == "## work\n"


async def test_a_stash_and_a_rebase_last_between_commands(tool, linked, workspace, git):
    (workspace / "notes.txt").write_text("the user's\n")
    git("stash")
    await tool.bash("echo two >app/code.py; git stash -q")
    assert len(git("stash", "list").splitlines()) == 2
    assert (await tool.bash("git stash pop -q; cat app/code.py; git stash clear")).text == "two"
    assert git("show", "stash:notes.txt") == "the user's\n"
    await tool.bash("git commit -qam Two; git rebase -x false -x 'touch ran' main")
    todo = workspace / git("rev-parse", "--git-path", "rebase-merge/git-rebase-todo").strip()
    assert "touch" not in todo.read_text()
    assert not (await tool.bash("git rebase --abort")).is_error
    assert not todo.parent.exists()
    assert git("status", "-sb") == "## work\n"


async def test_the_rest_of_the_repository_cannot_be_changed(tool, linked, main, git):
    git("branch", "release", cwd=main)
    before = git("rev-parse", "main", "release", cwd=main), (main / ".git/config").read_text()
    result = await tool.bash(
        "git commit -qm Second --allow-empty; git update-ref refs/heads/main HEAD; "
        "git branch -qD release; git switch main; d=$(git rev-parse --git-dir); "
        "echo x >$d/hooks/pre-commit; echo /tmp >$d/commondir; echo x >$d/config.worktree; "
        f"rm -rf $d/borrowed-objects/* {main}/.git/objects; git config core.pager x"
    )
    assert "refs/heads/main, refs/heads/release was not kept" in result.text
    assert "already" in result.text
    assert (
        git("rev-parse", "main", "release", cwd=main),
        (main / ".git/config").read_text(),
    ) == before
    assert not (main / ".git/hooks/pre-commit").exists()
    assert not (main / ".git/worktrees/workspace/config.worktree").exists()
    assert git("log", "--format=%s") == "Second\nFirst\n"


async def test_a_damaged_object_is_not_taken_in(tool, linked, main, git):
    result = await tool.bash(
        "git commit -qm Second --allow-empty; cd $(git rev-parse --git-dir)/objects; "
        f"o=$(ls ??/*); mkdir -p ab; cp $o ab/{'c' * 38}"
    )
    assert "were not kept: an object is damaged" in result.text
    assert git("log", "--format=%s") == "First\n"
    assert git("fsck", "--no-dangling", cwd=main) == ""


async def test_credentials_in_the_config_are_not_shown(tool, linked, main):
    result = await tool.bash(f"git remote -v; git config -l; grep -r hunter2 {main}")
    assert "https://example.com/a.git" in result.text
    assert "hunter2" not in result.text


async def test_a_git_file_that_a_command_wrote_opens_no_repository(tool, main):
    await tool.bash(f"echo gitdir: {main}/.git >.git")
    assert "First" not in (await tool.bash("git log")).text


async def test_a_subfolder_has_its_history_but_cannot_commit(tool, subfolder, main, git):
    result = await tool.bash("echo two >code.py; touch a.log; git status -s; git log --format=%s")
    assert result.text == " M code.py\nFirst"
    assert is_in_reach(str(main / "notes.txt"), result.sources.reach, result.sources.barred)
    assert "only a part of this repository" in (await tool.bash("git commit -am x")).text
    assert (await tool.bash("cat ../notes.txt")).is_error
    assert git("ls-files", "-t", "notes.txt", cwd=main) == "H notes.txt\n"


async def test_a_repository_that_tracks_nothing_of_the_workspace_is_not_shown(tool, main):
    (main / "other").mkdir()
    tool.workspace = main / "other"
    assert "First" not in (await tool.bash("git log")).text


async def test_history_that_holds_a_private_file_is_hidden(tool, subfolder):
    tool.settings = replace(tool.settings, privacy=PrivacySettings(paths=("notes.txt",)))
    result = await tool.bash("git show HEAD:notes.txt")
    assert "the notes" not in result.text and "copies of private files" in result.text


async def test_a_private_file_of_another_worktree_is_not_read_from_history(tool, linked, main, git):
    (main / "tax.txt").write_text("the secret")
    git("add", ".", cwd=main)
    git("commit", "-qm", "Tax", cwd=main)
    assert (await tool.bash("git show main:tax.txt | tee /tmp/copy")).text == "the secret"
    tool.settings = replace(tool.settings, privacy=PrivacySettings(paths=(f"{main}/tax.txt",)))
    assert "the secret" not in (await tool.bash("git show main:tax.txt; cat /tmp/copy")).text


async def test_a_private_session_cannot_commit(tool, linked, git):
    tool.private = True
    result = await tool.bash("git log --format=%s; git commit --allow-empty -m x")
    assert "First" in result.text and "private session cannot" in result.text
    assert git("log", "--format=%s") == "First\n"


async def test_submodules_work_in_a_worktree_and_as_the_workspace(
    tool, linked, main, workspace, git
):
    git("-c", "protocol.file.allow=always", "submodule", "add", "-q", str(main), "lib")
    git("commit", "-qm", "Add lib")
    commit = "git -c user.name=A -c user.email=a@example.com commit -q --allow-empty -m"
    assert (await tool.bash(f"(cd lib; {commit} Inner); git status -s")).text == " M lib"
    await tool.runtime.close()
    tool.workspace, tool.runtime = workspace / "lib", None
    assert not (await tool.bash(f"{commit} Own")).is_error
    assert git("log", "--format=%s", cwd=workspace / "lib") == "Own\nInner\nFirst\n"


async def test_a_second_worktree_is_refused_with_advice_that_works(tool, linked):
    assert "git clone . /tmp/NAME" in (await tool.bash("git worktree add --detach /tmp/a")).text
    assert (await tool.bash("git clone -q . /tmp/b && cat /tmp/b/app/code.py")).text == "one"


async def test_a_rebase_goes_on_after_a_conflict_with_no_editor(tool, linked, main, git):
    (main / "app/code.py").write_text("theirs\n")
    git("commit", "-qam", "Theirs", cwd=main)
    await tool.bash("echo ours >app/code.py; git commit -qam Ours; git rebase main")
    result = await tool.bash("echo both >app/code.py; git add .; git rebase --continue")
    assert not result.is_error, result.text
    assert git("log", "--format=%s", "work", cwd=main) == "Ours\nTheirs\nFirst\n"
