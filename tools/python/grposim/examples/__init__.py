"""The example scenarios and the example runs, which the build copies into this folder."""

from pathlib import Path

from grposim.errors import InputError


def all_examples() -> dict[str, Path]:
    paths = sorted(Path(__file__).parent.iterdir())
    return {path.name: path for path in paths if path.suffix == ".yaml" or (path.is_dir() and path.name[0] != "_")}


def example(name: str) -> Path:
    """The path of an example: `heavy_tail` is a recorded run, and `heavy_tail.yaml` one of the scenarios."""
    examples = all_examples()
    if name not in examples:
        raise InputError(f"there is no example {name!r}; choose one of: {', '.join(examples)}")
    return examples[name]
