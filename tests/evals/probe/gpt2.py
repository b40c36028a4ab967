"""DistilGPT2 as a GGUF file: a small real model whose tokenizer is not SmolLM2's."""

import json
from pathlib import Path

import gguf
import numpy as np
from huggingface_hub import snapshot_download

from byline.llm.local.convert import _stored_tensors

_FILES = ["config.json", "tokenizer.json", "model.safetensors"]


def distilgpt2(cache: Path) -> Path:
    if not (path := cache / "distilgpt2.gguf").exists():
        source = snapshot_download(
            "distilbert/distilgpt2", allow_patterns=_FILES, cache_dir=cache / "hub"
        )
        _convert(Path(source), partial := path.with_suffix(".partial"))
        partial.rename(path)
    return path


def _convert(source: Path, output: Path) -> None:
    config = json.loads((source / "config.json").read_text())
    bpe = json.loads((source / "tokenizer.json").read_text())["model"]
    writer = gguf.GGUFWriter(output, "gpt2")
    writer.add_context_length(config["n_ctx"])
    writer.add_embedding_length(config["n_embd"])
    writer.add_feed_forward_length(4 * config["n_embd"])
    writer.add_block_count(config["n_layer"])
    writer.add_head_count(config["n_head"])
    writer.add_layer_norm_eps(config["layer_norm_epsilon"])
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("gpt-2")
    writer.add_token_list(sorted(bpe["vocab"], key=bpe["vocab"].get))
    writer.add_token_merges(bpe["merges"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.GPT2, config["n_layer"])
    for name, stored in _stored_tensors(source):
        if name.endswith(".attn.bias"):  # The causal mask.
            continue
        renamed = names.get_name(name, try_suffixes=(".weight", ".bias"))
        values = np.ascontiguousarray(stored.T if ".c_" in name else stored)
        is_quantized = values.ndim == 2 and "wpe" not in name
        kind = gguf.GGMLQuantizationType["Q8_0" if is_quantized else "F32"]
        writer.add_tensor(renamed, gguf.quantize(values, kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
