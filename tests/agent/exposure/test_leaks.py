"""Ways for a private file's text to reach a third party, other than by its path."""

import io
import random
import subprocess

import pytest
from PIL import Image

from byline.core.errors import UsageError
from byline.server.schemas import Attachment, NewMessage, NewModel
from tests.doubles import Turn, bash, call
from tests.support import ROOT

pytestmark = pytest.mark.slow

SECRET = "The heron flies at midnight from the old mill by the weir."


@pytest.fixture
def diary(harness, byline):
    byline.configure('paths = ["private/**"]')
    yield harness.put("private/diary.txt", f"{SECRET}\n")
    assert "midnight" not in harness.sent_out


@pytest.fixture
def git(workspace):
    def run(*commands):
        for command in commands:
            identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
            words = ["git", *identity, *command.split()]
            subprocess.run(words, cwd=workspace, check=True, capture_output=True)

    return run


async def meanwhile(harness, act, command):
    """The user does something while the model thinks, and the model then runs `command`."""
    reply = Turn(calls=[call("bash", command=command)], before=act)
    harness.cloud.script = [bash("true"), reply, Turn("Done.")]
    return await harness.say(await harness.new(), "Go")


async def test_an_upload_or_a_paste_is_refused_and_spoils_nothing(harness, diary):
    session, upload = await harness.new(), Attachment(name="x.txt", data=diary.read_bytes())
    for text, attachments in (("Read", (upload,)), (f"Is this good? {SECRET}", ())):
        with pytest.raises(UsageError, match=r"holds text of \S+/private/diary.txt"):
            await harness.say(session, text, attachments=attachments)
    assert (await harness.do(call("recall", query="heron"), session=session)).results == [
        "Nothing was found."
    ]


async def test_a_private_picture_is_known_by_its_bytes(harness, diary):
    noise = Image.frombytes("L", (3000, 40), random.Random(0).randbytes(120_000))
    noise.save(picture := io.BytesIO(), "PNG")
    for name in ("private/scan.png", "copy.png"):
        (harness.workspace / name).write_bytes(picture.getvalue())
    upload = Attachment(name="x.png", data=picture.getvalue())
    with pytest.raises(UsageError, match=r"scan\.png"):
        await harness.say(await harness.new(), "Look", attachments=(upload,))
    harness.cloud.script = [Turn(calls=[call("read", path="copy.png")])]
    assert "scan.png" in (await harness.say(await harness.new(), "Look")).turn.error
    assert len(harness.cloud.requests) == 1


@pytest.mark.parametrize(
    "work",
    [call("bash", command="cat t*"), call("write", path="t.txt", content=SECRET)],
    ids=["cat", "write"],
)
async def test_a_late_mark_stops_the_conversation_and_its_recall(harness, byline, work):
    path, session = harness.put("t.txt", SECRET), await harness.new(model=harness.own.name)
    note = call("remember", text=SECRET)
    harness.own.script = [Turn(calls=[work, note]), Turn(f"It says: {SECRET}")]
    await harness.say(session, "Go")
    byline("privacy", "mark", path)
    await harness.post(session, "model", NewModel(harness.cloud.name))
    with pytest.raises(UsageError, match=r"t\.txt, which has since been made private"):
        await harness.say(session, "More")
    assert (await harness.do(call("recall", query="heron"))).results == ["Nothing was found."]
    assert "midnight" not in harness.sent_out


async def test_a_paste_that_is_marked_later_is_held_by_the_proxy(harness, byline):
    byline.configure(f'[routes.both]\nmodels = ["{harness.cloud.name}", "{harness.own.name}"]')
    session = await harness.new(model=harness.own.name)
    harness.own.script = [Turn("Noted."), Turn("Still here.")]
    await harness.say(session, SECRET)
    byline("privacy", "mark", path := harness.put("t.txt", SECRET))
    await harness.do(call("recall", query="heron"))
    await harness.post(session, "model", NewModel(harness.cloud.name))
    turn = (await harness.say(session, "More")).turn
    assert f"holds text of {path}" in turn.error and turn.bylines[0].status == "refused"
    await harness.post(session, "model", NewModel("both"))
    assert (await harness.say(session, "More")).turn.answer == "Still here."
    assert "midnight" not in harness.sent_out


@pytest.mark.parametrize(
    ("users", "agents"),
    [
        (["add -f private", "commit -m Two"], "git log -p | rev"),
        (["add -f private", "reset"], "git cat-file --batch-all-objects --batch | rev"),
        (["add -f private", "commit -m Two", "clone --bare . b.git"], "git -C b.git show | rev"),
    ],
    ids=["committed", "staged and reset", "bare clone"],
)
async def test_git_gives_nothing_away_in_the_middle_of_a_turn(harness, diary, git, users, agents):
    git("init", "commit --allow-empty -m One")
    happened = await meanwhile(harness, lambda: git(*users), agents)
    assert "holds copies of private files" in happened.notices
    assert "thgindim" not in harness.sent_out


async def test_marking_a_tracked_file_hides_its_history_at_once(harness, byline, git):
    path = harness.put("t.txt", SECRET)
    git("init", "add .", "commit -m One")
    harness.put("t.txt", "What it holds now is nothing like what it held.")
    await meanwhile(harness, lambda: byline("privacy", "mark", path), "git show")
    assert "midnight" not in harness.sent_out


async def test_a_file_that_is_moved_out_stays_private_until_it_is_unmarked(harness, diary, byline):
    moved = harness.workspace / "moved.txt"
    happened = await meanwhile(harness, lambda: diary.rename(moved), "rev moved.txt")
    assert "moved.txt" in happened.turn.error and "thgindim" not in harness.sent_out
    harness.cloud.script.clear()
    assert "is private" in (await harness.do(call("read", path="moved.txt"))).results[0]
    byline("privacy", "unmark", moved)
    assert (await harness.do("cat moved.txt")).results == [SECRET]
    harness.cloud.requests.clear()


async def test_a_copy_of_an_earlier_version_is_held(harness, diary):
    await harness.do("true")
    harness.put("copy.txt", f"Notes\n{SECRET}\n")
    diary.unlink()
    harness.cloud.script = [bash("cat copy.txt")]
    assert "private/diary.txt" in (await harness.say(await harness.new(), "Go")).turn.error


async def test_a_licence_and_an_example_file_do_not_trip_it(harness, diary):
    licence, settings = (
        (ROOT / "LICENSE").read_text(),
        "DATABASE_URL=postgres://localhost:5432/dev\n",
    )
    harness.put("private/tool.py", f"{licence}\nimport collections\n{SECRET}")
    harness.put("private/.env", f"{settings}PASSWORD={SECRET}")
    harness.put("open.py", f"{licence}\nimport collections")
    harness.put(".env.example", settings)
    assert "WARRANTY" in (await harness.do("cat open.py .env.example")).results[0]


@pytest.mark.parametrize(
    "typed", ["/private", "/private: {}", "/private\n{}", "Very well.\n/PRIVATE\n{}"]
)
async def test_typing_private_in_any_interface_does_what_it_says(harness, diary, typed):
    session = await harness.new()
    harness.own.script = [Turn("Safe with me.")]
    await harness.post(session, "messages", NewMessage(typed.format("My PIN is midnight")))
    assert (await harness.detail(session)).private and harness.cloud.requests == []


def test_an_outside_client_is_held_too(daemon, byline, model, workspace):
    (workspace / "t.txt").write_text(SECRET)
    byline("privacy", "mark", "t.txt")
    token = byline("tokens", "create", "editor").stdout.strip()
    model.script = [Turn("Hello.")]

    def post(route, text):
        body = {
            "model": model.name,
            "max_tokens": 9,
            "messages": [{"role": "user", "content": text}],
        }
        headers = {"authorization": f"Bearer {token}"}
        return daemon.http.post(f"{daemon.url}/v1/{route}", json=body, headers=headers)

    daemon.start()
    for route in ("chat/completions", "messages", "messages/count_tokens"):
        response = post(route, f"Proofread this.\n{SECRET}")
        assert response.status_code == 403 and "t.txt" in response.text
    assert post("messages", "Hello").is_success and len(model.requests) == 1


@pytest.mark.parametrize(("name", "encoding"), [("licence.txt", "utf-8"), ("old.txt", "latin-1")])
async def test_a_copy_is_held_whatever_the_files_name_or_encoding(harness, diary, name, encoding):
    data = "Le héron s'envole à minuit du vieux moulin près de l'écluse, après l'été.".encode(
        encoding
    )
    for path in (diary.with_name(name), harness.workspace / "copy"):
        path.write_bytes(data)
    harness.cloud.script = [bash("cat copy")]
    assert name in (await harness.say(await harness.new(), "Go")).turn.error
