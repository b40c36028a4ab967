"""`byline backup` and `byline restore` lose nothing, whatever they are given."""

import errno
import gzip
import io
import os
import shutil
import sqlite3
import tarfile
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from byline.core.config import Home, load_settings
from byline.core.system.files import locked
from byline.store import Database
from byline.store.backup import create
from byline.store.sessions.records import active_sessions, list_sessions, set_fields
from tests.commands import command
from tests.proxy.harness import Gateway
from tests.servers import either_database, on_postgres
from tests.store.faults.support import (
    ask,
    corrupt,
    guards_in,
    new_token,
    set_guards,
    write_released_store,
)
from tests.support import PATIENCE, create_session

pytestmark = pytest.mark.slow

FILES = {
    "config.toml": b"# Mine.\n",
    "keys/openai": b"sk-secret",
    "memory/private/MEMORY.md": b"- A diary.\n",
    "skills/count/run.sh": b"#!/bin/sh\n",
    "snapshots/abc/index.json": b"{}",
    "models/mine.gguf": bytes(range(256)) * 400,
    os.fsdecode(b"skills/caf\xe9"): b"",
}


def files_in(folder):
    found = (it for it in folder.rglob("*") if it.is_file() and not it.name.endswith("lock"))
    return {str(it.relative_to(folder)): it.read_bytes() for it in found}


def token_names(home):
    return [it["name"] for it in command(home, "tokens", "list", "--json").rows]


@pytest.fixture
def token(home):
    for name, data in FILES.items():
        (path := home.root / name).parent.mkdir(parents=True, exist_ok=True)
        if not path.exists():
            path.write_bytes(data)
    (home.skills / "count/run.sh").chmod(0o755)
    return new_token(home)


@pytest.fixture
def saved(home, token, tmp_path):
    command(home, "backup", path := tmp_path / "backup.tar.gz")
    return path


@pytest.fixture
def elsewhere(home, tmp_path):
    return Home(tmp_path / "elsewhere", home.cache)


def test_a_home_comes_back_whole_and_private_on_another_machine(saved, elsewhere):
    assert "replaced" not in command(elsewhere, "restore", saved).stdout
    assert files_in(elsewhere.root).items() >= FILES.items()
    assert token_names(elsewhere) == ["laptop"]
    assert os.access(elsewhere.skills / "count/run.sh", os.X_OK)
    paths = [saved, *(it for it in elsewhere.root.rglob("*") if it.suffix != ".lock")]
    assert [it for it in paths if it.stat().st_mode & 0o077] == []


def test_a_restore_keeps_what_it_replaces_and_todays_guards(home, workspace, token, saved):
    expected = set_guards(home, workspace)
    new_token(home, "newer")
    (home.memory / "MEMORY.md").write_text("- Newer.\n")
    home.api_token.write_text("changed after a leak")
    home.config.write_text('[privacy]\npaths = ["tax/**"]\n')
    said = command(home, "restore", saved).stdout
    assert guards_in(home, token) == expected
    assert "are not counted" in command(home, "seen", workspace).stderr
    assert load_settings(home.config).privacy.paths == ("tax/**",)
    assert "# Mine." in home.config.read_text()
    assert home.api_token.read_text() == "changed after a leak"
    assert token_names(home) == ["laptop"] and not (home.memory / "MEMORY.md").exists()
    (aside,) = home.replaced.iterdir()
    assert str(aside) in said and (aside / "memory/MEMORY.md").read_text() == "- Newer.\n"
    assert token_names(Home(aside, home.cache)) == ["laptop", "newer"]


def test_a_backup_carries_revocations_for_a_still_older_store(
    home, workspace, token, saved, elsewhere, tmp_path
):
    expected = set_guards(home, workspace)
    command(home, "backup", newer := tmp_path / "newer.tar.gz")
    for path in (newer, saved):
        command(elsewhere, "restore", path)
        assert guards_in(elsewhere, token) == expected


@pytest.mark.parametrize(
    ("settings", "words"),
    [("[budget]\nday = 1", "the backup's: budget."), ("[privacy", "cannot be kept")],
)
def test_settings_do_not_go_back_unless_the_user_agrees(home, saved, settings, words):
    home.config.write_text(settings)
    assert words in command(home, "restore", saved, status=2).stderr
    assert home.config.read_text() == settings and not home.replaced.exists()
    command(home, "restore", saved, "--yes")
    assert home.config.read_bytes() == FILES["config.toml"]


def test_relative_paths_in_the_settings_are_no_reason_to_ask(home, token, tmp_path):
    home.config.write_text('skills = ["more"]')
    command(home, "backup", path := tmp_path / "b")
    command(home, "restore", path)


@pytest.mark.parametrize("has_a_copy", [True, False])
def test_a_broken_store_is_replaced_but_unknown_guards_need_a_yes(home, saved, has_a_copy):
    home.database.write_text("not a database, " * 20)
    if not has_a_copy:
        home.guards.unlink()
        assert "will be lost" in command(home, "restore", saved, status=2).stderr
    command(home, "restore", saved, *([] if has_a_copy else ["--yes"]))
    assert token_names(home) == ["laptop"]


@either_database
def test_a_backup_among_calls_verifies_and_a_restore_waits_for_a_stop(home, elsewhere, tmp_path):
    done, path = threading.Event(), tmp_path / "b"
    with closing(Gateway(home)) as gateway, ThreadPoolExecutor(1) as pool:
        assert ask(gateway, double := gateway.lane("moonshot")).status == 200

        def keep_calling():
            while not done.is_set():
                assert ask(gateway, double).status == 200

        calling = pool.submit(keep_calling)
        try:
            command(home, "backup", path)
            assert "is running" in command(home, "restore", path, "--yes", status=1).stderr
        finally:
            done.set()
        calling.result()
    command(elsewhere, "restore", path)
    command(elsewhere, "verify")
    assert elsewhere.store == elsewhere.database and command(elsewhere, "receipts", "--json").rows


@on_postgres
def test_a_restore_leaves_the_server_as_it_is(home, workspace, token, saved, postgres, tmp_path):
    url, expected = str(home.store), set_guards(home, workspace)
    new_token(home, "newer")
    command(home, "store", "backup", store := tmp_path / "store.db")
    assert "is on PostgreSQL" in command(home, "restore", store, status=2).stderr
    assert "will leave PostgreSQL" in command(home, "restore", saved, status=2).stderr
    assert "store copy" in command(home, "restore", saved, "--yes").stderr
    command(home, "store", "copy", postgres.new_database())
    assert (guards_in(home, token), token_names(home)) == (expected, ["laptop"])
    home.config.write_text(f'database = "{url}"')
    assert token_names(home) == ["laptop", "newer"]


@pytest.mark.parametrize("lock", ["snapshots/abc/lock", "memory/.lock"])
def test_a_folder_is_not_copied_halfway_through_a_change(home, token, tmp_path, monkeypatch, lock):
    waiting, lock = threading.Event(), home.root / lock
    monkeypatch.setattr(create, "locked", lambda path: locked(path, waiting.set))
    with ThreadPoolExecutor(1) as pool:
        with locked(lock):
            saving = pool.submit(create.back_up, home, tmp_path / "b", lambda _: None)
            assert waiting.wait(PATIENCE)
            (lock.parent / "last").touch()
        saving.result()
    with tarfile.open(tmp_path / "b") as tar:
        assert any(name.endswith("/last") for name in tar.getnames())


def test_linked_settings_are_saved_and_other_links_stay_links(home, token, elsewhere, tmp_path):
    for path in (home.config, home.keys / "openai"):
        path.symlink_to(path.rename(tmp_path / path.name))
    (home.skills / "shared").symlink_to(tmp_path)
    os.mkfifo(home.skills / "pipe")
    said = command(home, "backup", path := tmp_path / "b").stderr
    assert "skills/shared is saved as a link" in said and "skills/pipe is left out" in said
    command(elsewhere, "restore", path)
    assert (elsewhere.keys / "openai").read_bytes() == FILES["keys/openai"]
    assert not elsewhere.config.is_symlink() and (elsewhere.skills / "shared").is_symlink()


def test_a_turn_that_was_under_way_is_not_repeated_unasked(home, token, elsewhere, tmp_path):
    with Database(home.store) as database:
        session = create_session(database)
        with database.write() as connection:
            set_fields(connection, session, active="")
    command(home, "backup", path := tmp_path / "b")
    command(elsewhere, "restore", path)
    with Database(elsewhere.store) as database:
        assert (len(list_sessions(database)), active_sessions(database)) == (1, [])


def test_a_store_from_the_release_is_restored_and_its_file_is_untouched(home, token, tmp_path):
    write_released_store(path := tmp_path / "old.db")
    before = path.read_bytes()
    command(home, "restore", path)
    assert command(home, "receipts", "--json").rows and path.read_bytes() == before
    assert files_in(home.root).items() >= FILES.items()


@pytest.mark.parametrize("moves", [0, 1, 6, 7, 8, 13])
def test_a_restore_that_is_cut_short_blocks_byline_and_can_be_run_again(
    home, workspace, token, saved, monkeypatch, moves
):
    expected = set_guards(home, workspace)
    (home.memory / "MEMORY.md").write_text("- Newer.\n")
    rename, left = Path.rename, iter(range(moves))

    def fail_in_the_end(path, target):
        if next(left, None) is None:
            raise OSError("The power failed.")
        return rename(path, target)

    with monkeypatch.context() as patch, pytest.raises(OSError, match="power"):
        patch.setattr(Path, "rename", fail_in_the_end)
        command(home, "restore", saved)
    assert "has not finished" in command(home, "receipts", status=1).stderr
    command(home, "restore", saved)
    assert files_in(home.root).items() >= FILES.items() and guards_in(home, token) == expected
    assert b"- Newer.\n" in files_in(home.replaced).values()


def repacked(saved, *extra, leave_out=()):
    """Each extra entry is a name and its bytes, or a name and the text of a link."""
    packed = io.BytesIO()
    with tarfile.open(saved) as old, tarfile.open(fileobj=packed, mode="w:gz") as new:
        for entry in old:
            if entry.name not in leave_out:
                new.addfile(entry, old.extractfile(entry))
        for name, content in extra:
            entry = tarfile.TarInfo(name)
            if isinstance(content, str):
                entry.type, entry.linkname, content = tarfile.SYMTYPE, content, b""
            entry.size = len(content)
            new.addfile(entry, io.BytesIO(content))
    return packed.getvalue()


def with_another(name, data):
    return lambda saved: repacked(saved, (name, data), leave_out=[name])


def with_a_bit_flipped(saved, place):
    data = bytearray(saved.read_bytes())
    data[place] ^= 1
    return data


def with_a_key_altered(saved):
    """Uncompressed, since a flipped bit in compressed data can leave the content as it is."""
    stored = gzip.compress(gzip.decompress(saved.read_bytes()), compresslevel=0)
    return stored.replace(b"sk-secret", b"sk-secreu")


def store_after(change):
    def make(saved):
        path = shutil.copy(saved.with_name("home") / "byline.db", saved.with_name("copy.db"))
        if callable(change):
            change(path)
        else:
            with closing(sqlite3.connect(path)) as store:
                store.executescript(change)
        return path.read_bytes()

    return make


BAD = {
    "empty": (lambda _: b"", "is not a file that"),
    "text": (lambda _: b"Hello", "is not a file that"),
    "other gzip": (lambda _: gzip.compress(b"Hello" * 200), "damaged"),
    "other tar": (lambda it: repacked(it, leave_out=["byline-backup.json"]), "is not a file that"),
    "half": (lambda it: it.read_bytes()[: it.stat().st_size // 2], "cut short"),
    "all but a byte": (lambda it: it.read_bytes()[:-1], "cut short"),
    "a flipped bit": (with_a_key_altered, "damaged"),
    "a wrong checksum": (lambda it: with_a_bit_flipped(it, -6), "damaged"),
    "newer": (with_another("byline-backup.json", b'{"format": 2}'), "newer Byline"),
    "bad manifest": (with_another("byline-backup.json", b"[]"), "damaged byline-backup.json"),
    "no store": (lambda it: repacked(it, leave_out=["home/byline.db"]), "holds no store"),
    "bad store": (with_another("home/byline.db", b"Hello" * 200), "corrupt"),
    "bad guards": (with_another("home/guards.json", b"{"), "guards.json is damaged"),
    "a linked store": (with_another("home/byline.db", "../byline.db"), "not a plain file"),
    "twice": (lambda it: repacked(it, ("home/config.toml", b"")), "twice"),
    "outside": (lambda it: repacked(it, ("home/../stray", b"")), "not a path in the home"),
    "through a link": (
        lambda it: repacked(it, ("home/skills/up", "../.."), ("home/skills/up/stray", b"")),
        "below a link",
    ),
    "other database": (store_after("DROP TABLE alembic_version"), "holds no store"),
    "newer store": (store_after("UPDATE alembic_version SET version_num = '9'"), "newer Byline"),
    "corrupt table": (store_after(lambda path: corrupt(path, "spending")), "corrupt"),
    "half a store": (store_after(lambda path: os.truncate(path, 20_000)), "corrupt"),
}


@pytest.mark.parametrize("case", BAD)
def test_a_bad_backup_is_named_and_changes_nothing(home, saved, tmp_path, case):
    make, words = BAD[case]
    (bad := tmp_path / "bad").write_bytes(make(saved))
    before = files_in(home.root)
    said = command(home, "restore", bad, "--yes", status=2).stderr
    assert words in said and str(bad) in said
    assert files_in(home.root) == before


def test_a_restore_with_no_room_says_so_and_changes_nothing(home, saved, monkeypatch):
    def no_room(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    before = files_in(home.root)
    monkeypatch.setattr(shutil, "copyfileobj", no_room)
    assert f"{home.root}: No space left" in command(home, "restore", saved, status=1).stderr
    assert files_in(home.root) == before


def test_a_backup_overwrites_nothing_and_does_not_hold_itself(home, saved, elsewhere, tmp_path):
    assert "there already" in command(home, "backup", saved, status=2).stderr
    assert "outside" in command(home, "backup", home.root / "b", status=2).stderr
    assert "nothing in" in command(elsewhere, "backup", tmp_path / "b", status=2).stderr
    assert "store itself" in command(home, "restore", home.database, status=2).stderr


def test_a_backup_that_fails_leaves_no_file(home, token, workspace):
    corrupt(home.database, "spending")
    assert "malformed" in command(home, "backup", workspace / "b", status=1).stderr
    assert list(workspace.iterdir()) == []
