"""The folder from which a framework loads its tokenizer and its model's configuration."""

from pathlib import Path
from typing import Any

import transformers

from ..toys import build_tokenizer

# A tool's result is the only text that the template marks, as the stand-in servers count turns by that mark.
CHAT_TEMPLATE = (
    "{% for message in messages %}<|im_start|>{{ message.role }}\n"
    "{% if message.role == 'tool' %}<tool_response>{% endif %}{{ message.content }}<|im_end|>"
    "{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)


def write_model_folder(folder: Path) -> Any:
    """Return the tokenizer."""
    tokenizer = build_tokenizer(CHAT_TEMPLATE)
    tokenizer.save_pretrained(folder)
    # Of a family for which neither transformers nor verl swaps in a tokenizer of its own.
    transformers.MistralConfig(architectures=["MistralForCausalLM"]).save_pretrained(folder)
    return tokenizer
