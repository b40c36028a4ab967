"""The rules of the user's desktop, with no display."""

import re

import pytest
from PIL import Image

from byline.core.errors import BylineError
from byline.sandbox.desktop import desktop_entries, keys
from byline.sandbox.desktop.base import Box, Window
from byline.sandbox.user_desktop import rules
from byline.sandbox.user_desktop.apps import App, ProcessFacts, identify
from byline.sandbox.user_desktop.blanking import blank
from byline.sandbox.user_desktop.connect import choose_driver, session_variables
from byline.sandbox.user_desktop.cua_replies import (
    CuaElement,
    CuaWindow,
    elements_from,
    read,
    windows_from,
)
from byline.sandbox.user_desktop.processes import ProcessRow, hosts_of_byline
from byline.sandbox.user_desktop.rules import Judged
from tests.support import ROOT

RED = (255, 0, 0)
MAC = "/Applications/{}.app/Contents/MacOS/{}"


def judged(box, allowed, title="", **more):
    return Judged(Window(str(box), "app", title, Box(*box), **more), App("/app", "app"), allowed)


@pytest.mark.parametrize(
    ("facts", "categories", "name", "kind"),
    [
        (ProcessFacts("/usr/bin/gnome-calculator"), ["Utility"], "gnome-calculator", "ordinary"),
        (ProcessFacts("/bin/gnome-terminal-server"), [], "gnome-terminal-server", "terminal"),
        (ProcessFacts("/opt/new"), ["System", "TerminalEmulator"], "new", "terminal"),
        (ProcessFacts("/opt/new", has_terminal=True), [], "new", "terminal"),
        (ProcessFacts("/usr/bin/Thunar"), [], "Thunar", "files"),
        (ProcessFacts("/usr/lib/firefox-esr/firefox-esr"), [], "firefox-esr", "browser"),
        (ProcessFacts("/usr/bin/python3.11", ["-s", "/usr/bin/clock"]), [], "clock", "script"),
        (ProcessFacts("/app/bin/x", flatpak="org.a.Maps"), [], "org.a.Maps", "ordinary"),
        (ProcessFacts(MAC.format("VSCodium", "Electron")), [], "VSCodium", "editor"),
        (ProcessFacts(MAC.format("iTerm", "iTerm2")), [], "iTerm", "terminal"),
        (ProcessFacts(MAC.format("Maps", "Maps")), [], "Maps", "ordinary"),
    ],
)  # fmt: skip
def test_an_app_that_reaches_beyond_its_window_is_known(facts, categories, name, kind):
    app = identify(facts, categories)

    assert (app.name, app.kind, bool(app.reach)) == (name, kind, kind != "ordinary")


def test_programs_that_share_an_executable_do_not_share_consent():
    scripts = [ProcessFacts("/usr/bin/python3", [name]) for name in ("a.py", "b.py")]
    flatpaks = [ProcessFacts("/app/bin/main", flatpak=name) for name in ("org.a.A", "org.b.B")]

    assert len({identify(it).identity for it in [*scripts, *flatpaks]}) == 4


def test_bylines_hosts_include_the_terminal_of_a_client_and_of_its_multiplexer():
    table = {
        1: ProcessRow(0, "init", []),
        2: ProcessRow(1, "python", ["python", "daemon.py"]),
        10: ProcessRow(1, "foot", []),
        11: ProcessRow(10, "byline", ["/venv/bin/python3", "/bin/byline", "chat"]),
        20: ProcessRow(1, "tmux: server", []),
        21: ProcessRow(20, "python", ["python", "-P", "-m", "byline", "chat"]),
        30: ProcessRow(1, "kitty", []),
        31: ProcessRow(30, "tmux: client", []),
        40: ProcessRow(1, "xterm", []),
        41: ProcessRow(40, "vim", ["vim", "byline"]),
        50: ProcessRow(2, "gnome-calculator", []),
    }

    assert table.keys() - hosts_of_byline(table, own=2) == {40, 41, 50}


def test_every_title_that_bylines_page_sets_is_recognised():
    web = ROOT / "src/byline/interfaces/web"
    files = [it for it in web.rglob("*") if it.suffix in (".html", ".js")]
    pattern = r"(?m)^ *<title>(.*)</title>$|document\.title = `(.*)`"
    titles = [a or b for it in files for a, b in re.findall(pattern, it.read_text())]
    titles = [it.replace("${title}", "Inbox · Byline") for it in titles]  # The page's first one.

    assert len(titles) >= 2
    assert not any(judged((0, 0, 1, 1), True, f"{it} — Firefox").is_allowed for it in titles)
    assert judged((0, 0, 1, 1), True, "Byline on the web").is_allowed


def shown(before, after):
    picture = blank(Image.new("RGB", (40, 40), RED), before, after)
    return {(x, y) for x in range(40) for y in range(40) if picture.getpixel((x, y)) == RED}


def test_what_is_shown_is_exactly_what_can_be_clicked():
    windows = [
        judged((-5, 0, 30, 30), False),
        judged((10, 10, 20, 20), True, frame=Box(9, 5, 22, 26)),
        judged((25, 25, 30, 30), False, frame=Box(25, 20, 30, 35)),
        judged((0, 0, 40, 40), True, is_minimized=True),
        judged((0, 0, 0, 0), True),
    ]
    plain = [it.window for it in windows]
    everywhere = ((x, y) for x in range(40) for y in range(40))
    clickable = {it for it in everywhere if rules.window_at(plain, *it) == plain[1]}

    assert shown(windows, windows) == clickable
    assert len(clickable) == 20 * 20 - 5 * 10


def test_a_window_that_comes_or_goes_during_a_capture_is_blanked():
    own, other = judged((0, 0, 40, 40), True), judged((0, 0, 40, 10), False)

    assert len(shown([own], [own, other])) == len(shown([own, other], [own])) == 40 * 30


@pytest.mark.parametrize(
    ("is_macos", "refused", "allowed"),
    [
        (False, "super ctrl+alt+t ctrl+alt+F2 alt+Tab alt+F2 alt+space Print", "ctrl+s alt+f F5"),
        (True, "cmd+space cmd+Tab cmd+shift+4 cmd+alt+Escape ctrl+Left", "cmd+s cmd+q alt+Left"),
    ],
)  # fmt: skip
def test_shortcuts_of_the_whole_desktop_are_told_from_an_apps(is_macos, refused, allowed):
    every = [*refused.split(), *allowed.split()]

    found = [it for it in every if rules.is_desktop_shortcut(keys.parse(it), is_macos)]

    assert found == refused.split()


def test_a_broken_desktop_entry_hides_no_other(tmp_path):
    (folder := tmp_path / "applications").mkdir()
    for name, text in {
        "a": "no section",
        "b": '[Desktop Entry]\nExec="unclosed',
        "c": "[Desktop Entry]\nExec=%U",
        "org.x.Good": "[Desktop Entry]\nName=Good\nExec=/opt/run -n 5%% %U\nCategories=IDE;",
    }.items():
        (folder / f"{name}.desktop").write_text(text)

    entries = desktop_entries.read_entries(
        {"XDG_DATA_HOME": str(tmp_path), "XDG_DATA_DIRS": str(tmp_path / "none")}
    )

    assert [it.command for it in entries] == [("/opt/run", "-n", "5%")]
    assert desktop_entries.categories_of("good", entries) == {"IDE"}


def test_no_key_reaches_a_program_on_the_desktop():
    given = {"DISPLAY": ":1", "XDG_RUNTIME_DIR": "/run", "OPENAI_API_KEY": "k", "BYLINE_HOME": "/h"}

    assert session_variables(given).keys() == {"DISPLAY", "XDG_RUNTIME_DIR"}


def test_xwayland_is_never_taken_for_an_x11_desktop():
    with pytest.raises(BylineError, match="only Sway"):
        choose_driver({"WAYLAND_DISPLAY": "wayland-0", "DISPLAY": ":0"}, "linux")


def test_cua_drivers_windows_are_stacked_or_else_refused():
    def rows(*given):
        bounds = {"x": 0.0, "y": 0.0, "width": 9.5, "height": 9.5}
        listed = [{"bounds": bounds, "is_on_screen": True, **it} for it in given]
        return read({"windows": listed}, "windows", list[CuaWindow])

    menu = {"window_id": 3, "z_index": 0, "layer": 101}
    found = windows_from(rows(menu, {"window_id": 2, "z_index": 5}, {"window_id": 1, "z_index": 4}))

    assert [(it.id, it.is_active, it.is_popup) for it in found] == [
        ("1", False, False), ("2", True, False), ("3", False, True),
    ]  # fmt: skip
    with pytest.raises(BylineError, match="which window is on top"):
        windows_from(rows({"window_id": 1}))
    with pytest.raises(BylineError, match="not understood"):
        rows({"window_id": "one"})


def test_cua_drivers_elements_hold_no_password_and_nothing_outside_the_window():
    inside, outside = ({"x": 0, "y": y, "w": 5, "h": 5} for y in (30, 0))
    listed = [
        {"role": "AXSecureTextField", "label": "hunter2", "value": "hunter2", "frame": inside},
        {"role": "AXMenuItem", "label": "Recent: diary", "frame": outside},
        {"role": "AXTextArea", "value": "Tea", "frame": inside},
    ]
    rows = read({"elements": listed}, "elements", list[CuaElement])

    found = elements_from(rows, Window("1", "app", "", Box(0, 25, 50, 50)))

    assert "hunter2" not in repr(found)
    assert [(it.role, it.value) for it in found] == [
        ("secure text field", ""),
        ("text area", "Tea"),
    ]
