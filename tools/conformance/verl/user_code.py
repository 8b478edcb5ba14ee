"""The tool and the reward. verl loads this file by its path, so it is no part of a package."""

from typing import Any

from verl.tools.function_tool import function_tool

from tools.conformance.inprocess.hardware import Hardware

TOOL_MARKUP_TOKENS = len("\n" + "<tool\n<>\n" + "<assistant\n")  # each of < and > is one special token


@function_tool
async def shell() -> str:
    """Run the next command."""
    hardware = Hardware.current
    assert hardware.world.tools
    await hardware.call_tool()
    return "b" * (hardware.world.tools.result_tokens - TOOL_MARKUP_TOKENS)


async def compute_score(ground_truth: int, **_: Any) -> float:
    return await Hardware.current.score(ground_truth)
