"""The page's undo and redo, in real Chromium."""

import os

import pytest
from playwright.sync_api import expect

from tests.doubles import Turn, bash

pytestmark = pytest.mark.slow


def undo(page, listing):
    page.get_by_label("Undo the last changes").click()
    expect(page.get_by_role("dialog")).to_contain_text(listing)
    with page.expect_response(lambda it: "count_only" in (it.request.post_data or "")):
        page.get_by_role("button", name="Undo", exact=True).click()


def test_redo_outlives_a_reload_and_goes_several_steps(byline, model, visit, workspace):
    model.script = [bash("touch a"), Turn("A."), bash("touch b"), Turn("B.")]
    session = byline.run("One")["session"]
    byline.run("Two", "--continue")
    page = visit(f"/c/{session}")
    redo = page.get_by_role("button", name="Redo")
    undo(page, "Remove b")
    undo(page, "Remove a")
    page.reload()
    expect(redo).to_have_attribute("title", "Redo (2 steps are left)")
    redo.click()
    expect(redo).to_have_attribute("title", "Redo")
    assert os.listdir(workspace) == ["a"]
    redo.click()
    expect(redo).to_be_hidden()
    assert sorted(os.listdir(workspace)) == ["a", "b"]


def test_a_conflict_is_shown_and_another_conversations_work_stays(byline, model, visit, workspace):
    model.script = [bash("touch notes.txt draft.md"), Turn("A."), bash("touch theirs"), Turn("B.")]
    session = byline.run("One")["session"]
    byline.run("Two")
    (workspace / "notes.txt").write_text("mine")
    page = visit(f"/c/{session}")
    undo(page, "Leave notes.txt, which someone else has changed too")
    expect(page.locator("#undone")).to_contain_text("may have changed them: notes.txt")
    assert sorted(os.listdir(workspace)) == ["notes.txt", "theirs"]
    expect(page.get_by_text("Some files were left")).to_be_visible()
    expect(page.get_by_role("button", name="Stop")).to_be_hidden()
    expect(page.get_by_label("Delete this conversation")).to_be_in_viewport(ratio=1)
    page.get_by_role("button", name="Replace them too").click()
    page.get_by_role("button", name="Replace", exact=True).click()
    expect(page.locator("#undone")).to_have_text("The changes were undone.", use_inner_text=True)
    assert os.listdir(workspace) == ["theirs"]

    page.get_by_label("Undo the last changes").click()
    expect(page.get_by_role("dialog")).to_contain_text("another conversation, “Two”")
    assert "409" in page.errors.pop()  # This one had nothing left.
