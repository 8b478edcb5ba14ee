"""The tool, which importing this module registers with verl."""

from verl.tools.function_tool import function_tool

from ..inprocess.hardware import Hardware
from ..inprocess.model_folder import CHAT_TEMPLATE
from ..toys import build_tokenizer, tool_markup_tokens

MARKUP_TOKENS = tool_markup_tokens(build_tokenizer(CHAT_TEMPLATE))


@function_tool
async def shell() -> str:
    """Run the next command."""
    hardware = Hardware.current
    assert hardware.world.tools
    await hardware.call_tool()
    return "b" * (hardware.world.tools.result_tokens - MARKUP_TOKENS)
