"""Files that an answer names."""

import re
from html import unescape
from types import SimpleNamespace

import pytest

from byline.interfaces.web import markup
from byline.interfaces.web.mentions import file_links
from byline.sandbox.boundary import Boundary

PICTURE, PAGE = "/c/s/raw?path=out%2Fa+b.png&picture=1", "/c/s/files?path=a.svg"


@pytest.fixture
def addresses(tmp_path):
    """Those that an answer links to or loads."""
    workspace = tmp_path.resolve() / "work"
    (workspace / "out").mkdir(parents=True)
    for name in ("out/a b.png", "a.svg", "secret.png", "../outside.png"):
        (workspace / name).touch()
    (workspace / "link.png").symlink_to(tmp_path / "outside.png")
    privacy = SimpleNamespace(
        boundary=Boundary(workspace), is_private=lambda path: path.name == "secret.png"
    )

    def find(text, is_private=False):
        text = text.replace("HERE", str(workspace))
        files = file_links(markup.mentions(text), "s", privacy, is_private)
        html = markup.markdown(text, files)
        return {unescape(it) for it in re.findall(r'<[^>]*(?:href|src)="([^"]*)"', html)}

    return find


@pytest.mark.parametrize("form", ["![x](<{}>)", "[x](<{}>)", "`{}`", "[![x](<{0}>)](<{0}>)"])
def test_each_way_to_name_a_file_leads_to_it(addresses, form):
    for start in ("", "./", "HERE/", "file://HERE/", "sandbox:HERE/", "sandbox:/", "/mnt/data/"):
        assert addresses(form.format(f"{start}out/a b.png")) == {PICTURE}, start
    for end in ("", ":12", "#L3"):
        assert addresses(form.format(f"a.svg{end}")) == {PAGE}


@pytest.mark.parametrize("form", ["![x]({})", "[x]({})", "`{}`"])
def test_nothing_else_is_linked_or_loaded(addresses, form):
    for name in (
        "secret.png", "../outside.png", "link.png", "HERE/../outside.png", "missing.png", "%00",
        "//elsewhere.invalid/a.png", "/c/s/raw?path=secret.png", "/control", "x" * 300, "out",
    ):  # fmt: skip
        assert addresses(form.format(name)) == set(), name


def test_a_remote_image_is_never_loaded(addresses):
    assert addresses("![x](https://elsewhere.invalid/a.png)") == set()


def test_a_private_conversation_shows_its_own_files(addresses):
    assert addresses("`secret.png`", is_private=True) == {"/c/s/raw?path=secret.png&picture=1"}
