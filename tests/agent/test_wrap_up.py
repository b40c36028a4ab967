"""A turn that reaches a limit says where the work stands, and /compact makes room."""

import pytest
from msgspec.structs import replace

from byline.agent import compaction, transcript
from byline.core.config import Limits
from byline.core.errors import BylineError
from tests.agent.fake_model import Fault, call


def limit(stepped, **limits):
    stepped.runtime.settings = replace(stepped.runtime.settings, limits=Limits(**limits))


def writes(number):
    return [[call("write", path=f"{n}.txt", content="")] for n in range(number)]


async def test_the_last_step_is_the_models_summary(stepped):
    limit(stepped, steps=3)
    await stepped.ask(*writes(2), "Two are written, and one is left.")
    said, halted = transcript.answer(stepped.session.entries)
    assert (said, "limits.steps" in halted.reason) == ("Two are written, and one is left.", True)
    assert [it.tool_choice.mode for it in stepped.model.requests] == ["auto", "auto", "none"]


async def test_a_turn_that_ends_in_time_is_not_cut_short(stepped):
    limit(stepped, steps=3)
    await stepped.ask(*writes(1), "Done.")
    assert transcript.answer(stepped.session.entries) == ("Done.", None)


async def test_with_no_call_to_spare_byline_says_what_was_done(stepped):
    limit(stepped, steps=2)
    planned = [call("plan", steps=["Read", "Send"], done=1)]
    await stepped.ask(planned, [call("read", path="missing.txt")])
    reason = transcript.answer(stepped.session.entries)[1].reason
    assert "- read missing.txt (failed)" in reason and "Still to do: Send" in reason


async def test_compacting_leaves_the_turn_over_and_the_next_with_only_the_summary(stepped):
    await stepped.ask(*writes(1), "The long answer. " * 100)
    before = compaction.fullness(stepped.session.entries)
    stepped.model.script = ["A file was written."]
    await stepped.agent.compact(stepped.session)
    assert await stepped.go_on() == "over"
    assert compaction.fullness(stepped.session.entries)[0] < before[0]
    with pytest.raises(BylineError, match="nothing new"):
        await stepped.agent.compact(stepped.session)

    await stepped.ask("Again.")
    sent = " ".join(message.text for message in stepped.model.requests[-1].messages)
    assert "A file was written." in sent and "long answer" not in sent and "working on" not in sent


async def test_a_summary_that_fails_changes_nothing(stepped):
    await stepped.ask("Hi.")
    before, stepped.model.script = list(stepped.session.entries), [Fault("overloaded")]
    with pytest.raises(BylineError, match="It failed"):
        await stepped.agent.compact(stepped.session)
    assert stepped.session.entries == before
