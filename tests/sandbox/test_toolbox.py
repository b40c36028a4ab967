import os

import pytest

from byline.core.config import Home
from tests.support import unavailable

MAKE = """
import docx, matplotlib.pyplot as plt, openpyxl, pptx
from reportlab.pdfgen.canvas import Canvas
plt.plot([1, 2]); plt.savefig("a.png")
d = docx.Document(); d.add_paragraph("Made"); d.add_picture("a.png"); d.save("a.docx")
w = openpyxl.Workbook(); w.active["A1"] = "Made"; w.save("a.xlsx")
p = pptx.Presentation(); p.slides.add_slide(p.slide_layouts[0]).shapes.title.text = "Made"
p.save("a.pptx")
c = Canvas("a.pdf"); c.drawString(9, 9, "Made"); c.save()
"""


@pytest.mark.slow
async def test_a_private_session_makes_documents_and_nothing_is_shadowed(tool, workspace):
    (workspace / "make.py").write_text(MAKE)
    tool.private = True
    if "Run the command again" in (made := await tool.bash("python3 make.py")).text:
        made = await tool.bash("python3 make.py")
    if tool.warnings:
        unavailable(tool.warnings[0])
    assert not made.is_error, made.text
    assert (await tool("read", path="a.png")).images
    assert len((await tool("search", pattern="Made", glob="a.*")).sources.files) == 4
    (workspace / "docx.py").write_text("print('its own')")
    assert (await tool.bash("python3 -c 'import docx'")).text == "its own"
    in_venv = "python3 -m venv --without-pip v && v/bin/python -c 'import pptx'"
    assert "No module named 'pptx'" in (await tool.bash(in_venv)).text
    assert "Read-only" in (await tool.bash('touch "$PYTHONPATH/x"')).text


@pytest.fixture
def empty_cache(tool, home, tmp_path, cache):
    tool.home = Home(home.root, tmp_path / "cache")
    tool.home.cache.mkdir()
    if (cache / "bubblewrap").exists():
        (tool.home.cache / "bubblewrap").symlink_to(cache / "bubblewrap")


@pytest.mark.slow
async def test_a_chart_has_east_asian_labels_and_other_gaps_are_explained(tool, empty_cache):
    chart = "python3 -c \"import matplotlib.pyplot as p; p.title('{}'); p.savefig('a.png')\""
    if "Run the command again" in (made := await tool.bash(chart.format("家賃 电费 월세"))).text:
        made = await tool.bash(chart.format("家賃 电费 월세"))
    if tool.warnings:
        unavailable(tool.warnings[0])
    assert not made.is_error and "Glyph" not in made.text and "findfont" not in made.text
    assert "shows boxes" in (await tool.bash(chart.format("ค่าเช่า"))).text


@pytest.mark.slow
async def test_a_failed_fetch_is_explained_once(tool, empty_cache, monkeypatch):
    for name, value in {"NO_INDEX": "1", "FIND_LINKS": "", "CONFIG_FILE": os.devnull}.items():
        monkeypatch.setenv(f"PIP_{name}", value)
    for _ in range(2):
        assert "byline sandbox toolbox" in (await tool.bash("python3 -c 'import pptx'")).text
    assert len(tool.warnings) == 1 and "pip said" in tool.warnings[0]
    assert not list(tool.home.cache.glob("toolbox*"))
