"""Safetensors to GGUF, for SmolLM2, SmolLM3 and their fine-tunes."""

import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from gguf import GGMLQuantizationType as Quant
from numpy.typing import NDArray

from byline.core.conversation import Progress
from byline.core.errors import BylineError
from byline.core.system.files import decode_text

Json = dict[str, Any]

_SMOLLMS_FIRST_TOKENS = ["<|endoftext|>", "<|im_start|>", "<|im_end|>", "<repo_name>"]
_PRE_TOKENIZERS = {"llama": "smollm", "smollm3": "smaug-bpe"}
_STORED_AS = {"BF16": np.uint16, "F16": np.float16, "F32": np.float32}


def check(source: Path) -> None:
    """Refuse a model that would convert to something that loads and then talks nonsense."""
    config, tokenizer = _json(source / "config.json"), _json(source / "tokenizer.json")
    if (
        not _is_smollm(config, tokenizer)
        or _rope(config).get("rope_type", "default") != "default"
        or config.get("rope_scaling")
    ):
        raise BylineError(
            "it has no GGUF files, and Byline converts only SmolLM2, SmolLM3 and their "
            "fine-tunes; name a model in GGUF form instead"
        )


def _is_smollm(config: Json, tokenizer: Json) -> bool:
    if config.get("model_type") == "smollm3":  # llama.cpp knows no other spacing.
        return config.get("no_rope_layer_interval") == 4
    if config.get("model_type") != "llama":
        return False
    splitting = tokenizer.get("pre_tokenizer") or {}
    if [step["type"] for step in splitting.get("pretokenizers", [])] == ["Digits", "ByteLevel"]:
        return True
    # Transformers 5 drops the first of those steps when it saves a fine-tune.
    first = [token["content"] for token in tokenizer.get("added_tokens", [])[:4]]
    return splitting.get("type") == "ByteLevel" and first == _SMOLLMS_FIRST_TOKENS


def to_gguf(source: Path, output: Path, quantize: str, report: Callable[[Progress], None]) -> None:
    config = _json(source / "config.json")
    writer = gguf.GGUFWriter(output, config["model_type"])
    _describe_model(writer, config)
    _describe_tokenizer(writer, source, config)

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    tensors = list(_stored_tensors(source))
    plan = []
    for name, stored in tensors:
        if (renamed := names.get_name(name, try_suffixes=(".weight", ".bias"))) is None:
            raise BylineError(f"its tensor {name} is not one that a Llama model has")
        kind = _precision(renamed, stored.shape, Quant[quantize])
        size = int(np.prod(gguf.quant_shape_to_byte_shape(stored.shape, kind)))
        writer.add_tensor_info(renamed, stored.shape, np.dtype(np.float32), size, kind)
        plan.append((renamed, stored, kind))

    # The index goes first, so that only one tensor is in memory at a time.
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()
    for done, (name, stored, kind) in enumerate(plan, 1):
        values = _as_float(stored)
        if ".attn_q." in name:
            values = _interleave_heads(values, config["num_attention_heads"])
        elif ".attn_k." in name:
            values = _interleave_heads(values, _key_value_heads(config))
        writer.write_tensor_data(gguf.quantize(values, kind))
        report(Progress("Converting the model", done, len(plan)))
    writer.close()


def _precision(name: str, shape: tuple[int, ...], wanted: Quant) -> Quant:
    if len(shape) == 1 or shape[-1] % 32:
        return Quant.F32
    return Quant.Q8_0 if name in ("token_embd.weight", "output.weight") else wanted


def _interleave_heads(values: NDArray[Any], heads: int) -> NDArray[Any]:
    """Transformers rotates a head's first half against its second; llama.cpp rotates neighbours."""
    order = np.arange(len(values)).reshape(heads, 2, -1).transpose(0, 2, 1).ravel()
    return values[order]


def _as_float(stored: NDArray[Any]) -> NDArray[np.float32]:
    if stored.dtype == np.uint16:  # A bfloat16 is the top half of a float32.
        return (np.asarray(stored, np.uint32) << np.uint32(16)).view(np.float32)
    return np.asarray(stored, np.float32)


def _stored_tensors(source: Path) -> Iterator[tuple[str, NDArray[Any]]]:
    # The safetensors library cannot give bfloat16 to numpy, and the format is only this.
    for path in sorted(source.glob("*.safetensors")):
        with path.open("rb") as file:
            header = json.loads(file.read(int.from_bytes(file.read(8), "little")))
            start = file.tell()
        header.pop("__metadata__", None)
        for name, about in header.items():
            if about["dtype"] not in _STORED_AS:
                raise BylineError(f"its weights are {about['dtype']}, which cannot be converted")
            offset = start + about["data_offsets"][0]
            yield (
                name,
                np.memmap(path, _STORED_AS[about["dtype"]], "r", offset, tuple(about["shape"])),
            )


def _describe_model(writer: gguf.GGUFWriter, config: Json) -> None:
    heads = config["num_attention_heads"]
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(heads)
    writer.add_head_count_kv(_key_value_heads(config))
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(float(_rope(config)["rope_theta"]))
    writer.add_rope_dimension_count(config["hidden_size"] // heads)


def _describe_tokenizer(writer: gguf.GGUFWriter, source: Path, config: Json) -> None:
    tokenizer = _json(source / "tokenizer.json")
    tokens = [f"[unused {number}]" for number in range(config["vocab_size"])]
    kinds = [gguf.TokenType.UNUSED] * len(tokens)
    for token, number in tokenizer["model"]["vocab"].items():
        tokens[number], kinds[number] = token, gguf.TokenType.NORMAL
    for added in tokenizer["added_tokens"]:
        tokens[added["id"]] = added["content"]
        kinds[added["id"]] = (
            gguf.TokenType.CONTROL if added["special"] else gguf.TokenType.USER_DEFINED
        )
    merges = tokenizer["model"]["merges"]

    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(_PRE_TOKENIZERS[config["model_type"]])
    writer.add_token_list(tokens)
    writer.add_token_types(kinds)
    writer.add_token_merges(
        [merge if isinstance(merge, str) else " ".join(merge) for merge in merges]
    )
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    if template := _chat_template(source):
        writer.add_chat_template(template)


def _chat_template(source: Path) -> str | None:
    if (file := source / "chat_template.jinja").exists():
        return decode_text(file.read_bytes())
    settings = source / "tokenizer_config.json"
    return _json(settings).get("chat_template") if settings.exists() else None


def _key_value_heads(config: Json) -> int:
    return int(config.get("num_key_value_heads") or config["num_attention_heads"])


def _rope(config: Json) -> Json:
    return config.get("rope_parameters") or {"rope_theta": config.get("rope_theta", 10_000)}


def _json(path: Path) -> Json:
    return dict(json.loads(decode_text(path.read_bytes())))
