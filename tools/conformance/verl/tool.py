"""The tool. verl loads this file by its path, so it is no part of a package."""

from verl.tools.function_tool import function_tool

from tools.conformance.inprocess.hardware import Hardware
from tools.conformance.inprocess.model_folder import CHAT_TEMPLATE
from tools.conformance.toys import build_tokenizer, tool_markup_tokens

MARKUP_TOKENS = tool_markup_tokens(build_tokenizer(CHAT_TEMPLATE))


@function_tool
async def shell() -> str:
    """Run the next command."""
    hardware = Hardware.current
    assert hardware.world.tools
    await hardware.call_tool()
    return "b" * (hardware.world.tools.result_tokens - MARKUP_TOKENS)
