"""Documents through the real API, proxy and sandbox: privacy, `seen`, receipts and the toolbox."""

import pytest

from byline.agent.exposure import file_digests
from byline.core.digests import pieces
from byline.server.schemas import Attachment
from tests.agent.context import samples
from tests.doubles import Turn, call

pytestmark = pytest.mark.slow

SECRET = "The heron account holds 48213 euros"
KINDS = {
    "a.docx": lambda text: samples.word("Notes", text),
    "a.xlsx": lambda text: samples.excel(["Notes"], [text, "=1+1"]),
    "a.pptx": lambda text: samples.slides("Notes", text),
    "a.ipynb": lambda text: samples.notebook("# Notes", text),
    "a.pdf": lambda text: samples.pdf("Notes", text),
}


@pytest.mark.parametrize("name", KINDS)
def test_a_documents_digests_are_of_its_words_and_not_of_bylines_labels(name, tmp_path):
    def digests(text):
        (tmp_path / name).write_bytes(KINDS[name](text))
        return file_digests.of_file(tmp_path / name, every_run=False)[0]

    assert digests(SECRET) & pieces.of_text(SECRET, every_run=True)
    assert not digests(SECRET) & digests("Something else entirely, about otters")


async def test_a_private_word_files_text_is_refused_as_a_paste(harness, byline):
    byline.configure('paths = ["a.docx"]')
    (harness.workspace / "a.docx").write_bytes(KINDS["a.docx"](SECRET))
    with pytest.raises(Exception, match=r"text of .*a\.docx, which is private"):
        await harness.say(await harness.new(), f"Explain: {SECRET}")
    assert "heron" not in harness.sent_out


async def test_a_cut_attachment_is_told_to_the_model_the_user_and_the_receipt(harness):
    harness.cloud.script.append(Turn("Read."))
    long = Attachment(name="long.txt", data=b"0123456789\n" * 37_000)
    happened = await harness.say(await harness.new(), "Sum up", attachments=(long,))
    assert "only a part of this attachment" in harness.sent_out
    assert "long.txt is too long" in happened.notices
    assert "sent only a part of an attachment (1)" in happened.turn.bylines[0].changes


async def test_a_command_brings_a_folders_instructions(harness):
    harness.put("web/AGENTS.md", "Use tabs.")
    harness.put("web/a.js", "let a")
    first, second = (await harness.do("wc -c web/a.js", call("read", path="web/a.js"))).results
    assert first.endswith("Use tabs.") and second == "let a"
