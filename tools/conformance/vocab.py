"""The vocabulary that tokenizer and server share: ASCII characters by code point, then a few whole strings."""

import string

TOOL_CALL_BODY = '\n{"name": "shell", "arguments": {}}\n'
WORDS = ["<|im_start|>", "<|im_end|>", "<tool_call>", "</tool_call>", "<tool_response>", TOOL_CALL_BODY]
IDS = {token: index for index, token in enumerate([*map(chr, range(128)), *WORDS])}

LOG_PROB = -4.9  # of every token: about uniform
FILLER = IDS["a"]
EOS = IDS["<|im_end|>"]
TOOL_RESPONSE = IDS["<tool_response>"]
TOOL_CALL = [IDS["\n"], IDS["<tool_call>"], IDS[TOOL_CALL_BODY], IDS["</tool_call>"], EOS]


def prompt_tag(index: int) -> str:
    """Lowest digit first, so that neighbouring prompts part at once and a prefix tree shares only within a group."""
    return "@" + f"{index:05d}"[::-1]


def prompt_index(token_ids: list[int]) -> int:
    start = token_ids.index(IDS["@"]) + 1
    return int(bytes(reversed(token_ids[start : start + 5])))


def reply(length: int, member: int, final: bool) -> list[int]:
    """The members of a group differ in their first token, or a prefix tree would fold their filler together."""
    ending = [EOS] if final else TOOL_CALL
    first = IDS[string.ascii_letters[member % len(string.ascii_letters)]]
    return [first, *[FILLER] * (length - len(ending) - 1), *ending]
