"""Types of the compiled module."""

from collections.abc import Mapping, Sequence
from enum import Enum

version: str

class View(Enum):
    text = 0
    csv = 1
    report = 2

def run_command(words: Sequence[bytes], texts: Mapping[str, bytes]) -> str: ...
def render(document: str, view: View) -> str: ...
def run_program(words: Sequence[bytes]) -> int: ...
