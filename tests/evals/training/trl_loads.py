"""Runs in TRL's own environment: a step of each trainer on a tiny model, on FOLDER/FORMAT.jsonl."""

import sys

import trl
from datasets import load_dataset
from transformers import AutoTokenizer, LlamaConfig, LlamaForCausalLM

# SmolLM2's own template drops tools and thinking, and so could not show that they arrive.
TEMPLATE = """\
{% for tool in tools or [] %}TOOL {{ tool.function | tojson }}
{% endfor %}{% for it in messages %}<|im_start|>{{ it.role }}
{% if it.reasoning_content %}<think>{{ it.reasoning_content }}</think>{% endif %}{{ it.content }}\
{% for call in it.tool_calls or [] %}CALL {{ call.function.name }} \
{{ call.function.arguments | tojson }}{% endfor %}<|im_end|>
{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant
{% endif %}"""

folder = sys.argv[1]
tokenizer = AutoTokenizer.from_pretrained("HuggingFaceTB/SmolLM2-135M-Instruct")
tokenizer.chat_template = TEMPLATE
shape = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
LlamaForCausalLM(LlamaConfig(vocab_size=len(tokenizer), **shape)).save_pretrained(f"{folder}/tiny")

for form in ("sft", "dpo", "kto"):
    settings = getattr(trl, f"{form.upper()}Config")(
        f"{folder}/out",
        use_cpu=True,
        bf16=False,
        max_steps=1,
        per_device_train_batch_size=2,
        save_strategy="no",
        report_to="none",
    )
    trainer = getattr(trl, f"{form.upper()}Trainer")(
        f"{folder}/tiny",
        args=settings,
        train_dataset=load_dataset("json", data_files=f"{folder}/{form}.jsonl", split="train"),
        processing_class=tokenizer,
    )
    trainer.train()
    with open(f"{folder}/{form}.txt", "w") as file:
        for row in trainer.train_dataset:
            file.writelines(
                tokenizer.decode(ids) for name, ids in row.items() if name.endswith("_ids")
            )
