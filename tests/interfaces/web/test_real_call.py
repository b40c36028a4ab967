"""A whole call in Chromium, on the real daemon and the real local speech models."""

import base64
import json
import re
from difflib import SequenceMatcher

import pytest
from playwright.sync_api import expect

from byline.core.speech import RATE
from tests import speech_models
from tests.doubles import Turn, call
from tests.interfaces.web.calling import TAP, button

pytestmark = pytest.mark.slow

OPENING_WORDS = "The bakery opens at seven in the morning."
LAST_WORDS = "That is the whole list."
ANSWER = f"{OPENING_WORDS} {'It sells bread and cakes of many kinds. ' * 12}{LAST_WORDS}"
RECORD = """() => {
  const output = new MediaStreamAudioDestinationNode(speakers.context);
  speakers.connect(output);
  window.recorder = new MediaRecorder(output.stream);
  recorder.start();
}"""
RECORDING = """() => new Promise((resolve) => {
  recorder.ondataavailable = async ({ data }) => resolve((await data.bytes()).toBase64());
  recorder.stop();
})"""
DURATION = """async (audio) => {
  await audio.play();
  audio.pause();
  return audio.duration;
}"""


def likeness(heard, said):
    letters = (re.sub(r"[^a-z]", "", it.lower().replace("7", "seven")) for it in (heard, said))
    return SequenceMatcher(None, *letters).ratio()


def test_wake_question_tool_spoken_answer_and_interruption(
    byline, cache, model, visit, page, devices, look, tmp_path
):
    def spoken(text):
        return speech_models.spoken(cache, text)

    def shown(part):
        return page.locator(f"[data-call={part}]")

    speech_models.use_steady_voice(byline, tmp_path / "cache")
    byline.configure("[voice]\nkeep_audio = true\n")
    (byline.workspace / "hours.txt").write_text("Open from 07:00")
    model.script = [Turn(calls=[call("read", path="hours.txt")]), Turn(ANSWER), Turn("It is shut.")]
    question = spoken("Hey Byline.") + bytes(RATE) + spoken("When does the bakery open?")
    interruption = spoken("Sorry, what happens on Sunday?")
    page.add_init_script(TAP + "localStorage.callMode = 'wake';")
    visit("/").get_by_label("In the folder").fill(str(byline.workspace))
    button(page, "Start a call").click()
    expect(shown("status")).to_have_text("Say “Hey Byline”", timeout=600_000)
    button(page, "Camera").click()
    page.evaluate(RECORD)

    devices.say(page, question)
    expect(shown("said")).to_contain_text(re.compile("bakery open", re.IGNORECASE))
    assert 988 in page.evaluate("notes")  # The chime.
    expect(shown("answer")).to_have_text(OPENING_WORDS)
    expect(shown("byline")).to_contain_text(model.name)
    expect(shown("sent")).to_contain_text("A picture of your camera was sent")
    expect(shown("answer")).to_contain_text("It sells bread")
    recording = base64.b64decode(page.evaluate(RECORDING))

    devices.say(page, interruption)
    expect(shown("answer")).to_have_text("It is shut.")
    expect(shown("byline")).to_have_text(
        re.compile(rf"heard by .*whisper.*\sthought by {model.name}\sspoken by ")
    )
    thread = page.locator("#thread")
    expect(thread).to_contain_text(f"You interrupted after “{OPENING_WORDS}")
    expect(thread.get_by_text("You interrupted")).not_to_contain_text(LAST_WORDS)
    expect(thread.get_by_role("link", name="Your camera")).to_have_count(2)
    assert thread.locator("audio").first.evaluate(DURATION) > 1
    look("real-call")
    button(page, "End").click()

    last_request = json.dumps(model.requests[-1])
    assert "Open from 07:00" in last_request and "Sunday" in last_request
    assert "image/jpeg" in last_request
    (byline.workspace / "played.webm").write_bytes(recording)
    heard = byline("transcribe", "played.webm").stdout
    assert likeness(heard[: len(OPENING_WORDS)], OPENING_WORDS) > 0.8, heard

    model.script = [Turn("Noted.")]
    page.locator("#files").set_input_files(byline.workspace / "played.webm")
    page.get_by_label("Message", exact=True).fill("What is this?")
    button(page, "Send").click()
    expect(thread.locator(".message .thought")).to_contain_text("bakery")
