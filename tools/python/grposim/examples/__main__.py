"""Prints an example's path, for `grposim tune "$(python -m grposim.examples heavy_tail)"`; alone, their names."""

import argparse

from grposim.examples import all_examples

if __name__ == "__main__":
    examples = all_examples()
    parser = argparse.ArgumentParser(prog="python -m grposim.examples", description=__doc__)
    parser.add_argument("name", nargs="?", choices=examples)
    name = parser.parse_args().name
    print(examples[name] if name else "\n".join(examples))
