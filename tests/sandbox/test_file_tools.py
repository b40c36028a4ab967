import base64
import io
import os

import pytest
from PIL import Image

pytestmark = pytest.mark.slow


async def test_write_makes_folders_and_keeps_a_files_mode(tool, workspace):
    assert (
        await tool("write", path="a/b/run.sh", content="x\n")
    ).text == "Wrote a/b/run.sh (1 line)."
    (workspace / "a/b/run.sh").chmod(0o750)
    await tool("write", path=str(workspace / "a/b/run.sh"), content="y")
    assert (workspace / "a/b/run.sh").stat().st_mode & 0o777 == 0o750
    assert os.listdir(workspace / "a/b") == ["run.sh"]


async def test_a_link_within_the_workspace_is_written_through(tool, workspace):
    (workspace / "link").symlink_to("real.txt")
    await tool("write", path="link", content="x")
    assert (workspace / "real.txt").read_text() == "x"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
async def test_an_edit_keeps_the_encoding_and_line_ends(tool, workspace, encoding, end):
    (workspace / "f").write_bytes(f"café{end}one{end}two{end}".encode(encoding))
    assert (await tool("read", path="f")).text.partition("\n[")[0] == "café\none\ntwo"
    assert ("is a guess" in (await tool("read", path="f")).text) == (encoding == "cp1252")
    await tool("edit", path="f", old="one\ntwo", new="\\1 €\n2")
    assert (workspace / "f").read_bytes() == f"café{end}\\1 €{end}2{end}".encode(encoding)


async def test_an_edit_must_match_once_unless_told_otherwise(tool, workspace):
    (workspace / "f").write_text("a a")
    for old, expected in (("a", "2 times"), ("b", "not in the file"), ("", "is empty")):
        assert expected in (await tool("edit", path="f", old=old, new="c")).text
    assert (workspace / "f").read_text() == "a a"
    await tool("edit", path="f", old="a", new="c", all=True)
    assert (workspace / "f").read_text() == "c c"


async def test_a_long_file_is_read_in_pages_that_say_how_to_go_on(tool, workspace):
    (workspace / "f").write_text("".join(f"{n:09}\n" for n in range(1, 1001)))
    assert (await tool("read", path="f")).text.endswith(
        "000000400\n[Lines 1 to 400 of 1000. Read on with offset 401.]"
    )
    assert (await tool("read", path="f", offset="1000", limit=None)).text == "000001000"
    (workspace / "f").write_text("é" * 9000)
    assert (await tool("read", path="f")).text.startswith("é" * 2000 + "\n[Line 1 is cut short")


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("missing", "No such file"),
        ("pipe", "Not an ordinary file"),
        ("binary", "not a text file"),
        ("a\0b", "NUL"),
        ("loop", "symbolic links"),
        ("x" * 300, "too long"),
    ],
    ids=lambda value: repr(value[:10]),
)
async def test_what_cannot_be_read_is_an_error_for_the_model(tool, workspace, path, expected):
    os.mkfifo(workspace / "pipe")
    (workspace / "binary").write_bytes(b"\x7fELF\0\0")
    (workspace / "loop").symlink_to("loop")
    result = await tool("read", path=path)
    assert result.is_error
    assert expected in result.text


@pytest.mark.parametrize(
    ("name", "raw", "expected"),
    [
        ("bash", '{"command": ', "Invalid arguments"),
        ("bash", "[]", "Invalid arguments"),
        ("bash", '{"cmd": "ls"}', "with: command, timeout."),
        ("bash", '{"command": 3}', "Expected `str`"),
        ("bash", '{"command": "a\\u0000"}', "NUL"),
        ("write", '{"path": "f", "content": "\\ud83d"}', "Invalid arguments"),
        ("python", "{}", "The tools are bash, start, process, read,"),
    ],
)
async def test_malformed_calls_are_errors_for_the_model(tool, name, raw, expected):
    result = await tool(name, raw)
    assert result.is_error
    assert expected in result.text


async def test_reading_a_folder_lists_it(tool, workspace):
    (workspace / "a").mkdir()
    (workspace / os.fsdecode(b"caf\xe9")).touch()
    assert (await tool("read", path=".")).text == "a/\ncaf\ufffd"
    assert (await tool("read", path="a")).text == "[The folder is empty.]"


async def test_one_crlf_is_not_a_blank_line(tool, workspace):
    (workspace / "f").write_bytes(b"a\r\nb\r\n\r\nc\r\n")
    await tool("edit", path="f", old="\n\n", new="\n--\n", all=True)
    assert (workspace / "f").read_bytes() == b"a\r\nb\r\n--\r\nc\r\n"


async def test_a_large_image_is_scaled_and_a_damaged_one_is_not_sent(tool, workspace):
    Image.new("RGBA", (9000, 90)).save(workspace / "wide.png")
    (sent,) = (await tool("read", path="wide.png")).images
    assert Image.open(io.BytesIO(base64.b64decode(sent.data))).size == (2000, 20)
    (workspace / "cut.png").write_bytes((workspace / "wide.png").read_bytes()[:99])
    result = await tool("read", path="cut.png")
    assert (result.is_error, result.images) == (True, ())


async def test_one_stray_byte_or_line_end_changes_nothing_else(tool, workspace):
    (workspace / "f").write_bytes("Café 日本\r\n".encode() + b"bad \xff byte\nend\n")
    assert (await tool("read", path="f")).text == "Café 日本\nbad \ufffd byte\nend"
    await tool("edit", path="f", old="byte", new="crème\nmore")
    assert (
        workspace / "f"
    ).read_bytes() == "Café 日本\r\n".encode() + b"bad \xff cr\xc3\xa8me\nmore\nend\n"


async def test_a_folders_name_is_not_taken_for_a_files(tool, workspace):
    assert (await tool("write", path="d/", content="")).is_error
    assert not (workspace / "d").exists()


async def test_the_lasting_tmp_is_searched_and_edited_by_the_names_that_commands_use(tool):
    await tool.bash("mkdir /tmp/out && echo needle > /tmp/out/log.txt")
    assert (
        await tool("search", pattern="needle", path="/tmp/out")
    ).text == "/tmp/out/log.txt:1: needle"
    assert "Did you mean /tmp/out/log.txt?" in (await tool("read", path="/tmp/out/logs.txt")).text
    edited = await tool("edit", path="/tmp/out/log.txt", old="needle", new="pin")
    assert (edited.details.path, edited.details.added) == ("/tmp/out/log.txt", 1)
