"""What every trainer loads in place of a real one: a tiny model, a tokenizer and prompts of an exact length."""

import os
from pathlib import Path
from typing import Any

import torch
import transformers
from datasets import Dataset
from tokenizers import Tokenizer, decoders, models

from . import vocab

PROMPTS = 2048


def build_model(name: str, **_: Any) -> torch.nn.Module:
    config = transformers.Qwen2Config(
        vocab_size=len(vocab.IDS), hidden_size=8, num_hidden_layers=1, num_attention_heads=1, num_key_value_heads=1
    )
    config.name_or_path = name
    return transformers.Qwen2ForCausalLM(config)


def build_tokenizer(chat_template: str) -> Any:
    core = Tokenizer(models.BPE({chr(code): code for code in range(128)}, merges=[]))
    core.decoder = decoders.Fuse()
    core.add_tokens(vocab.WORDS)
    eos = "<|im_end|>"
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=core, eos_token=eos, pad_token=eos, chat_template=chat_template
    )


def build_dataset(tokenizer: Any, prompt_tokens: int, tools: list[Any] | None) -> Dataset:
    def prompt(index: int, filler: int) -> list[dict[str, str]]:
        return [{"role": "system", "content": vocab.prompt_tag(index)}, {"role": "user", "content": "q" * filler}]

    bare = tokenizer.apply_chat_template(prompt(0, 0), tools=tools, add_generation_prompt=True, return_dict=False)
    if len(bare) > prompt_tokens:
        raise ValueError(f"the chat template alone takes {len(bare)} tokens, more than prompt_tokens={prompt_tokens}")
    return Dataset.from_dict({"prompt": [prompt(index, prompt_tokens - len(bare)) for index in range(PROMPTS)]})


def tool_markup_tokens(tokenizer: Any) -> int:
    """How many tokens the chat template puts between one reply and the next when a tool returns nothing."""
    messages = [{"role": role, "content": ""} for role in ("system", "user", "assistant", "tool")]
    ids = tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_dict=False)
    reply_end = [position for position, token in enumerate(ids) if token == vocab.EOS][2]
    return len(ids) - reply_end - 1


def join_processes(rank: int, processes: int) -> None:
    places = {"RANK": rank, "LOCAL_RANK": rank, "WORLD_SIZE": processes, "LOCAL_WORLD_SIZE": processes}
    os.environ.update({name: str(value) for name, value in places.items()})
    os.environ.update(MASTER_ADDR="127.0.0.1", GLOO_SOCKET_IFNAME="lo")
    meeting_point = Path("process_group").resolve().as_uri()  # a file needs no port, so runs cannot collide
    torch.distributed.init_process_group("gloo", init_method=meeting_point, rank=rank, world_size=processes)
