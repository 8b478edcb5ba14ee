"""Puts a stand-in wherever a module has imported the real thing by name, so that no framework's source is changed."""

import sys
from collections.abc import Iterable
from typing import Any

UNTOUCHED = ("_thread",)  # the import system takes its own locks from there


def rebind(pairs: Iterable[tuple[Any, Any]]) -> None:
    """For each (real, stand-in), replace the first with the second among the globals of every loaded module."""
    replacements = {id(real): (real, standin) for real, standin in pairs}
    for name, module in list(sys.modules.items()):
        if name not in UNTOUCHED:
            names = getattr(module, "__dict__", {})
            for key in [key for key, value in names.items() if id(value) in replacements]:
                names[key] = replacements[id(names[key])][1]
