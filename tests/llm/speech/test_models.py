from itertools import pairwise

import numpy as np
import pytest

from byline.core.config import load_settings
from byline.core.errors import BylineError, UsageError
from byline.core.speech import RATE
from byline.llm.routing.permits import CallOrigin
from byline.llm.routing.speech import choose_voice
from byline.llm.speech import fetch
from byline.llm.speech.phonemes import split_clauses
from byline.llm.speech.pieces import Piece
from byline.llm.speech.recognition import PIECE_SECONDS, recognize, without_loop
from byline.llm.speech.samples import to_audio, to_samples
from byline.llm.speech.visemes import visemes_of
from byline.llm.speech.whisper import Decoded
from tests.speech_models import piper, spoken, whisper

TIME = np.arange(3 * RATE) / RATE
HISS = np.random.default_rng(0).normal(0, 0.05, len(TIME))


@pytest.mark.parametrize("samples", [HISS * 0, HISS, np.sin(TIME * 314) / 4, HISS[:100]])
def test_silence_hiss_and_hum_are_not_taken_for_speech(samples):
    assert not Piece(to_audio(samples)).may_hold_speech()


@pytest.mark.slow
def test_knocking_has_no_words(cache):
    knocks = Piece(to_audio(HISS * 6 * (TIME * 4 % 1 < 0.04)))
    assert knocks.may_hold_speech()
    assert recognize(whisper(cache), knocks, "en")[0] == []


@pytest.mark.slow
def test_a_long_recording_is_cut_only_in_pauses_and_nothing_is_lost(cache):
    sentence = spoken(cache, "What is the weather like in the mountains today?")
    whole = Piece((sentence + bytes(RATE)) * 25)
    pieces = list(whole.split(PIECE_SECONDS))
    assert b"".join(it.audio for it in pieces) == whole.audio and len(pieces) > 2
    for before, after in pairwise(pieces):
        assert before.seconds <= PIECE_SECONDS and before.end == pytest.approx(after.start)
        assert np.abs(to_samples(before.audio[-320:] + after.audio[:320])).max() < 0.02


@pytest.mark.slow
def test_phonemes_last_as_long_as_their_sound_and_keep_their_punctuation(cache):
    first, second = piper(cache).sentences("Well, maybe. Do you?")
    for sentence in (first, second):
        assert sum(samples for _, samples in sentence.phonemes) == len(sentence.audio) // 2
    assert "," in dict(first.phonemes) and "?" in dict(second.phonemes)
    assert piper(cache).speak("...").audio == b""


def test_a_word_is_written_once_unless_it_was_really_repeated():
    looping = Decoded("Go on, go on, go on, go on, go on, go", True, -0.1, 0.1)
    assert without_loop(looping).text == "Go on"
    said = Decoded("No, no, no, no, no.", False, -0.1, 0.1)
    assert without_loop(said) == said


def test_a_stress_mark_is_part_of_its_vowel():
    phonemes = [("^", 10), ("m", 20), ("\u02c8", 30), ("u", 40), ("\u02d0", 50), ("$", 60)]
    assert visemes_of(phonemes, 1000) == (("rest", 0), ("mm", 10), ("oo", 30), ("rest", 150))


def test_numbers_and_titles_end_no_clause_and_text_cannot_command_espeak():
    assert split_clauses("Dr. Li paid 3.5 at 10:30, [[x]]\x01ok?") == [
        ("Dr Li paid 3.5 at 10:30", ","),
        ("[x]] ok", "?"),
    ]


def test_a_failed_fetch_is_explained_and_tried_again(tmp_path, monkeypatch):
    outcomes = [[], OSError(28, "No space left on device")]

    def download(*_):
        (tmp_path / "speech/m.partial").mkdir(exist_ok=True)
        if isinstance(outcome := outcomes.pop(), OSError):
            raise outcome
        return outcome

    monkeypatch.setattr(fetch, "_download", download)
    arguments = ("m", "owner/m", [], lambda _, result: (result / "m").touch(), tmp_path, print)
    with pytest.raises(BylineError, match="Cannot get m from owner/m: No space left"):
        fetch.fetch(*arguments)
    assert (fetch.fetch(*arguments) / "m").exists()


def settings_with(text, folder):
    (folder / "config.toml").write_text(f"[voice]\n{text}")
    return load_settings(folder / "config.toml")


@pytest.mark.parametrize(
    ("text", "voice"),
    [
        ('language = "DE"', "de_DE-thorsten-medium"),
        ('language = "de-CH"', "de_DE-thorsten-medium"),
        ('language = "en-gb"', "en_GB-cori-medium"),
        ('language = "auto"', "en_US-ljspeech-medium"),
        ('language = "de"\nvoice = "en_US-john-medium"', "en_US-john-medium"),
        ('synthesis = "openai/tts-1"\nvoice = "en_US-john-medium"', "alloy"),
    ],
)
def test_the_voice_fits_the_language_and_the_lane(text, voice, tmp_path):
    settings = settings_with(text, tmp_path)
    assert choose_voice(None, None, settings.voice.language, CallOrigin(), settings).name == voice


@pytest.mark.parametrize("text", ['language = "English"', "speed = 0", 'voice = "john"'])
def test_a_wrong_setting_is_named(text, tmp_path):
    with pytest.raises(UsageError, match=f"voice.{text.split()[0]}"):
        settings_with(text, tmp_path)
