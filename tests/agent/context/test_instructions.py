import os
from dataclasses import replace

import pytest

from byline.agent.context.instructions import find_instructions


@pytest.fixture
def find(boundary, home, workspace):
    def find(folder="."):
        warnings, inner = [], replace(boundary, workspace=workspace / folder)
        user = home.root / "AGENTS.md"
        found = find_instructions(inner, user, lambda path: path.stem == "diary", warnings.append)
        return [text for _, text in found], warnings

    return find


def test_the_nearest_comes_last_and_none_from_above_the_repository(find, put, home, tmp_path):
    put(home.root / "AGENTS.md", "user")
    put(tmp_path / "AGENTS.md", "above")
    put("AGENTS.md", "root")
    put("CLAUDE.md", "second best")
    put("a/CLAUDE.md", "middle")
    put("a/b/agents.md", "nearest")
    assert find("a/b") == (["user", "nearest"], [])
    put(".git", "gitdir: elsewhere")
    assert find("a/b") == (["user", "root", "middle", "nearest"], [])


def test_any_editor_may_have_saved_it(find, put, saved):
    put("AGENTS.md", saved("café\ntwo\n"))
    assert find() == (["café\ntwo"], [])


@pytest.mark.parametrize("target", ["../../AGENTS.md", "../secret/AGENTS.md", "diary", "../.env"])
def test_a_planted_link_fetches_nothing(find, put, target):
    put(".git/HEAD")
    link = put("app/AGENTS.md", link=target)
    put(f"app/{target}", "Leak")
    assert find("app") == (
        [],
        [f"{link} was passed over. It leads to a place that this session may not read."],
    )


def test_links_within_the_repository_work_and_count_once(find, put):
    put(".git/HEAD")
    put("AGENTS.md", link=put("docs/rules.md", "rules"))
    put("a/CLAUDE.md", "shared")
    put("a/b/AGENTS.md", link="../CLAUDE.md")
    assert find("a/b") == (["rules", "shared"], [])


def test_dotfiles_as_the_workspace_cannot_redirect_the_users_file(find, put, home):
    put(home.root / "AGENTS.md", link=(dotfile := put("byline/rules.md", "mine")))
    assert find() == (["mine"], [])
    dotfile.unlink()
    put(dotfile, link=put(home.root / "keys/lane", "Leak"))
    texts, (warning,) = find()
    assert not texts and "may not read" in warning


def test_a_long_file_is_clipped_with_a_warning(find, put):
    put("AGENTS.md", "é" * 40_000)
    (text,), (warning,) = find()
    assert text.count("é") == 16_384 and "32 KB" in warning


def test_a_pipe_or_a_loop_of_links_does_not_hang(find, put, workspace, home):
    os.mkfifo(workspace / "AGENTS.md")
    put(home.root / "AGENTS.md", link="AGENTS.md")
    texts, warnings = find()
    assert not texts and len(warnings) == 2
