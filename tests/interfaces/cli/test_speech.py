import pytest

from byline.core.speech import RATE
from byline.llm.speech.samples import to_wav
from tests.speech_models import use_steady_voice

pytestmark = pytest.mark.slow


def test_what_is_spoken_is_transcribed_and_accounted_for(byline, workspace, tmp_path):
    use_steady_voice(byline, tmp_path / "cache")
    said = byline("speak", "Please close the window before you leave.", "--output", "a.wav")
    assert not said.stdout and "local/piper-en_US-ljspeech-medium" in said.stderr
    assert (workspace / "a.wav").read_bytes().startswith(b"RIFF")
    heard = byline("transcribe", "a.wav")
    assert "close the window" in heard.stdout.lower() and "local/whisper-base" in heard.stderr
    assert ["local/whisper-base", "1", "-", "-", "-", "$0.00"] in map(
        str.split, byline("usage").stdout.splitlines()
    )
    assert not any("whisper" in row["model"] for row in byline.rows("models"))


def test_a_private_recording_is_not_sent_to_a_host(byline, lane, workspace):
    (workspace / "a.wav").write_bytes(to_wav(bytes(RATE), RATE))
    byline.configure(f'[privacy]\npaths = ["{workspace}/a.wav"]')
    lane("openai", "host")
    refused = byline("transcribe", "a.wav", "--model", "host/whisper-1", status=1)
    assert "first-party lanes only" in refused.stderr


def test_a_wrong_file_is_named_before_any_model_is_loaded(byline):
    assert "no file none.wav" in byline("transcribe", "none.wav", status=2).stderr
    assert "must end in" in byline("speak", "Hi", "-o", "a.txt", status=2).stderr
