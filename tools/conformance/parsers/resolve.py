"""Runs in a framework's environment: reads commands as JSON, and writes what its parser makes of each."""

import importlib
import json
import sys
from pathlib import Path


def main() -> None:
    parser = importlib.import_module(f".{sys.argv[1]}_parser", __package__)
    resolved = {name: parser.resolve(**request) for name, request in json.load(sys.stdin).items()}
    Path(sys.argv[2]).write_text(json.dumps(resolved))


if __name__ == "__main__":
    main()
