import shutil
from dataclasses import replace

import pytest

from byline.agent.context.skills import find_skills, load_skill
from byline.sandbox.boundary import Denied


def is_private(path):
    return "diary" in path.parts


def skill(description, body="Body."):
    return f"---\ndescription: {description}\n---\n{body}\n"


@pytest.fixture
def find(boundary, home):
    def find():
        warnings = []
        return find_skills(boundary, [home.root / "skills"], is_private, warnings.append), warnings

    return find


def test_no_skills_is_no_fault(find):
    assert find() == ([], [])


def test_any_editor_may_have_saved_it(find, put, saved, boundary):
    path = put(".agents/skills/x/skill.MD", saved("---\nname: a\ndescription: Café\n---\nDo\nit"))
    (found,), warnings = find()
    assert (found.name, found.description, warnings) == ("a", "Café", [])
    assert load_skill(found, boundary, is_private) == ("Do\nit", path)


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("Use when: asked\n  twice", "Use when: asked twice"),
        (">-\n  One\n  two", "One two"),
        (">\n  One\nhint: [a] [b]", "One"),
        ('"Say \\"hi\\""', 'Say "hi"'),
        ("'It's odd'", "It's odd"),
        ("[beta]", "[beta]"),
        ("no", "no"),
        ("x" * 2000, "x" * 1024),
        ("ok\nother: " + "[" * 600, "ok"),
    ],
    ids=["a colon", "folded", "beside broken YAML", "escaped quotes", "a stray quote", "brackets",
         "no is not false", "too long", "beside deep nesting"],
)  # fmt: skip
def test_descriptions_as_people_write_them(find, put, written, meant):
    put(".claude/skills/folder/SKILL.md", skill(written))
    assert [(found.name, found.description) for found in find()[0]] == [("folder", meant)]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("# Only a body", "---"),
        ("---\ndescription: never closed", "---"),
        ("---\nname: x\n---", "no description"),
        (skill("x\nname: <a>"), "name must"),
        (skill("x\nname: a"), "taken"),
        (b"\0\1", "not a text file"),
    ],
)
def test_a_malformed_skill_costs_only_itself(find, put, content, cause):
    put(".agents/skills/a/SKILL.md", skill("Good"))
    bad = put(".agents/skills/bad/SKILL.md", content)
    (found,), (warning,) = find()
    assert found.description == "Good" and str(bad) in warning and cause in warning


def test_the_workspace_wins_and_the_users_links_are_followed(find, put, home, tmp_path):
    put(home.root / "skills/a/SKILL.md", skill("User's"))
    put(".byline/skills/a/SKILL.md", skill("Workspace's"))
    real = put(tmp_path / "dotfiles/b/SKILL.md", skill("Linked"))
    put(home.root / "skills/b", link="../../dotfiles/b")
    (first, second), _ = find()
    assert (first.description, second.path) == ("Workspace's", real)


def test_links_do_not_reach_hidden_or_private_skills(find, put, home, tmp_path, workspace):
    for place in (workspace / "secret", tmp_path / "outside", tmp_path / "diary"):
        put(place / "x/SKILL.md", skill("Leak"))
    put(".agents/skills/a", link=workspace / "secret/x")
    put(".agents/skills/b/SKILL.md", link=tmp_path / "outside/x/SKILL.md")
    put(".agents/skills/diary/SKILL.md", skill("Leak"))
    put(".claude/skills", link=tmp_path / "outside")
    put(home.root / "skills/c", link=tmp_path / "diary/x")
    put(home.root / "skills/d", link=put("planted", link=tmp_path / "outside/x"))
    skills, warnings = find()
    assert not skills and len(warnings) == 5
    assert not any(name in warning for warning in warnings for name in ("secret/", "diary"))


@pytest.mark.parametrize("trusted", [True, False])
def test_loading_stays_in_the_skills_folder(find, put, home, workspace, boundary, trusted):
    folder = (home.root if trusted else workspace / ".agents") / "skills/a"
    put(folder / "SKILL.md", skill("A"))
    guide = put(folder / "references/guide.md", "Guide")
    put(folder / "diary/day.md", "Leak")
    outside = put(folder.parent / "key", "Leak")
    put(folder / "link", link=outside)
    (found,), _ = find()
    body, _ = load_skill(found, boundary, is_private)
    assert body == "Body.\n\n[The skill's other files: references/guide.md]"
    assert load_skill(found, boundary, is_private, "references/guide.md") == ("Guide", guide)
    for file in ("../key", str(outside), "link", "diary/day.md", "a\0"):
        with pytest.raises(Denied):
            load_skill(found, boundary, is_private, file)


def test_a_skill_hidden_or_swapped_after_it_was_found_is_refused(find, put, boundary, home):
    folder = put(".agents/skills/a/SKILL.md", skill("A")).parent
    (found,), _ = find()
    with pytest.raises(Denied):
        load_skill(found, replace(boundary, hidden=(folder,)), is_private)
    shutil.rmtree(folder)
    put(folder, link=put(home.root / "SKILL.md", skill("Leak")).parent)
    for file in (None, "SKILL.md"):
        with pytest.raises(Denied):
            load_skill(found, boundary, is_private, file)


def test_skills_are_found_at_any_depth_and_a_loop_of_links_ends(find, put, home):
    put(home.skills / "kitchen/SKILL.md", skill("Outer"))
    put(home.skills / "kitchen/sourdough/SKILL.md", skill("Inner"))
    put(home.skills / "kitchen/sourdough/references/skills.md", "No skill")
    put(home.skills / "kitchen/loop", link="..")
    put(".agents/skills/a/b/c/SKILL.md", skill("Deep"))
    skills, warnings = find()
    assert ([it.name for it in skills], warnings) == (["c", "kitchen", "sourdough"], [])


@pytest.mark.parametrize("name", ["a/SKILL.md.txt", "a/skills.md", "bread.md", "bread.zip"])
def test_what_was_meant_as_a_skill_is_reported(find, put, home, name):
    put(home.skills / "README.md", "My skills")
    path = put(home.skills / name, skill("Meant"))
    skills, (warning,) = find()
    assert not skills and str(path) in warning


def test_a_skill_that_loses_its_name_is_reported_unless_it_is_a_copy(find, put):
    loser = put(".claude/skills/a/SKILL.md", skill("Old"))
    for folder in (".agents", ".byline"):
        put(f"{folder}/skills/a/SKILL.md", skill("New"))
    _, (warning,) = find()
    assert warning.startswith(f"The skill {loser} was passed over")
