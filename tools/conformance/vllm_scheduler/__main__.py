"""Install vLLM and record its scheduler. The recordings in tests/data/vllm_scheduler are compared in grposim_tests."""

import argparse
import os
import subprocess
import sys
from pathlib import Path

from .. import environment
from .cases import CASES

CHECKOUT = Path(__file__).resolve().parents[3]
VERSION = "0.35.0"
# What the scheduler imports. The rest of vLLM's requirements are gigabytes of kernels and servers.
IMPORTED = [
    "transformers<5.26",
    "blake3",
    "cachetools",
    "cbor2",
    "cloudpickle",
    "msgspec",
    "openai",
    "orjson",
    "pillow",
    "prometheus_client",
    "psutil",
    "py-cpuinfo",
    "pybase64",
    "pydantic",
    "pyzmq",
    "uvloop",
    "einops",
    "compressed-tensors==0.20.1",
    "llguidance<1.8",
    "xgrammar==0.2.9",
]
QUIET = {"VLLM_LOGGING_LEVEL": "ERROR"}


def main() -> int:
    known = [case.name for case in CASES]
    parser = argparse.ArgumentParser(prog="python3 -m tools.conformance.vllm_scheduler", description=__doc__)
    parser.add_argument("cases", nargs="*", default=known, metavar="CASE", help="default: all")
    environment.add_options(parser)
    options = parser.parse_args()
    for name in set(options.cases) - set(known):
        parser.error(f"no case is named {name}; the cases are {', '.join(known)}")
    if sys.platform != "linux" or sys.version_info < (3, 11):
        parser.error("recording needs Linux and Python 3.11 or later")
    home = options.home.resolve()
    out = (options.out or home / "vllm_scheduler").resolve()
    try:
        installs = [IMPORTED, ["--no-deps", f"vllm=={VERSION}"]]
        python = environment.prepare(home, f"vllm-{VERSION}", installs, options.torch_index)
        variables = {**os.environ, **environment.OFFLINE, **QUIET, "VLLM_CACHE_ROOT": str(home / "work" / "vllm")}
        names = [name for name in options.cases if not (out / f"{name}.json").exists()]
        print("vLLM may warn of missing kernels and codecs, which its scheduler does not use", flush=True)
        subprocess.run([python, "-m", f"{__package__}.core", out, *names], cwd=CHECKOUT, env=variables, check=True)
    except (OSError, subprocess.CalledProcessError) as error:
        print(error, file=sys.stderr)
        return 2
    print("the recordings are in", out)
    return 0


if __name__ == "__main__":
    raise SystemExit(main())
