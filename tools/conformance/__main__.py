"""Install a TRL release, record its real trainer on stand-in hardware, and compare grposim with the recordings."""

import argparse
import os
import subprocess
import sys
from pathlib import Path

from . import environment
from .compare import DEFAULT_PROGRAM, compare, require_built
from .worlds import WORLDS, select

CHECKOUT = Path(__file__).resolve().parents[2]
RELEASES = sorted({world.trl_version for world in WORLDS}, key=environment.release)


def build_parser() -> argparse.ArgumentParser:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    parser = argparse.ArgumentParser(prog="python3 -m tools.conformance", description=__doc__)
    parser.add_argument("patterns", nargs="*", default=["*"], metavar="WORLD/RUN", help="globs (default: all)")
    parser.add_argument("--trl", choices=RELEASES, default=RELEASES[-1], help="default: %(default)s")
    parser.add_argument(
        "--home",
        type=Path,
        default=cache / "grposim" / "conformance",
        help="for the virtual environments and working files (default: %(default)s)",
    )
    parser.add_argument("--out", type=Path, help="for the recordings; finished ones are kept (default: HOME/runs)")
    parser.add_argument("--jobs", type=int, default=4, help="runs at a time (default: %(default)s)")
    parser.add_argument("--torch-index", metavar="URL", help="a package index with CPU-only builds of PyTorch")
    parser.add_argument("--grposim", type=Path, default=DEFAULT_PROGRAM, help="default: build/grposim")
    parser.add_argument("--record-only", action="store_true", help="leave out the comparison")
    return parser


def main() -> int:
    parser = build_parser()
    options = parser.parse_args()
    runs = select(options.trl, options.patterns)
    if not runs:
        names = ", ".join(world.name for world in WORLDS if world.trl_version == options.trl)
        parser.error(f"no run matches {' '.join(options.patterns)}; the worlds of TRL {options.trl} are {names}")
    if options.jobs < 1:
        parser.error("--jobs must be at least 1")
    if sys.platform != "linux" or sys.version_info < (3, 11):
        parser.error("recording needs Linux and Python 3.11 or later")
    if not options.record_only:
        require_built(parser, options.grposim)
    home = options.home.resolve()
    out = (options.out or home / "runs").resolve()

    try:
        python = environment.prepare(home, options.trl, options.torch_index)
        sweep = [python, "-m", f"{__package__}.sweep", home / "work", out, options.jobs, *options.patterns]
        if subprocess.run([str(word) for word in sweep], cwd=CHECKOUT, check=False).returncode:
            raise RuntimeError("some runs failed or stayed disturbed; run the command again, with fewer --jobs")
        if options.record_only:
            return 0
        return 0 if compare(options.grposim, [out / world.name / run.name for world, run in runs]) else 1
    except (OSError, RuntimeError, subprocess.CalledProcessError) as error:
        print(error, file=sys.stderr)
        return 2


if __name__ == "__main__":
    raise SystemExit(main())
