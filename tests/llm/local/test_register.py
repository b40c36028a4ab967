import numpy
import pytest
from gguf import GGUFWriter

from byline.core.config import load_settings
from byline.llm.routing import resolve
from tests.commands import command


def test_a_file_becomes_a_version_of_a_local_model(home, tmp_path):
    writer = GGUFWriter(source := tmp_path / "new.gguf", "llama")
    writer.add_tensor("weights", numpy.ones(64, numpy.float32))
    for write in (
        writer.write_header_to_file,
        writer.write_kv_data_to_file,
        writer.write_tensors_to_file,
    ):
        write()
    writer.close()
    whole = source.read_bytes()
    (cut := tmp_path / "cut.gguf").write_bytes(whole[:-40])
    assert "not a whole GGUF" in command(home, "register", "tuned-v2", cut, status=2).stderr
    home.config.write_text("# Mine.\n")
    done = command(home, "register", "Tuned-v2", source, "--like", "smollm2-135m-instruct")
    source.unlink()
    model = resolve(done.stdout.strip(), load_settings(home.config)).model
    assert (model.tools, model.context, model.weights.repo) == ("schema", 8192, None)
    assert model.weights.path == str(home.models / "tuned-v2.gguf")
    assert (home.models / "tuned-v2.gguf").read_bytes() == whole
    assert home.config.read_text().startswith("# Mine.")
    assert "already" in command(home, "register", "tuned-v2", source, status=2).stderr


@pytest.mark.parametrize(
    ("name", "files", "complaint"),
    [
        ("../x", {}, "A model's name"),
        ("default", {}, "already"),
        ("v2", {}, "no config.json"),
        ("v2", {"adapter_config.json": "{}"}, "only an adapter"),
        ("v2", {"config.json": "{", "tokenizer.json": "", "m.safetensors": ""}, "Cannot convert"),
        ("v2", {"config.json": "{}", "tokenizer.json": "{}", "m.safetensors": ""}, "only SmolLM2"),
    ],
)
def test_what_cannot_be_registered_leaves_nothing_behind(home, workspace, name, files, complaint):
    for file, text in files.items():
        (workspace / file).write_text(text)
    assert complaint in command(home, "register", name, workspace, status=2).stderr
    assert not home.config.exists() and not list(home.root.glob("models/*"))
