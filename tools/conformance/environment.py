"""Virtual environments for the real trainer: one with PyTorch, and a small one on top of it for each TRL release."""

import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

SHARED_PACKAGES = ("aiohttp", "datasets", "jmespath", "requests")
# TRL leaves transformers unbounded above, but each release relies on the response parser of its own day.
TRANSFORMERS_UP_TO_TRL = {(1, 8): "5.9.0", (1, 16): "5.17.0", (1, 20): "5.27.1"}
READY_MARK = "ready"


def release(version: str) -> tuple[int, int]:
    major, minor, *_ = version.split(".")
    return int(major), int(minor)


def transformers_requirement(trl_version: str) -> str:
    pins = (pin for last, pin in TRANSFORMERS_UP_TO_TRL.items() if release(trl_version) <= last)
    return next((f"transformers=={pin}" for pin in pins), "transformers")


def site_packages(directory: Path) -> Path:
    return Path(sysconfig.get_path("purelib", "venv", vars={"base": str(directory)}))


def install(directory: Path, *arguments: str) -> None:
    print("installing", *arguments, "in", directory, flush=True)
    command = [str(directory / "bin" / "python"), "-m", "pip", "install", "--quiet", *arguments]
    subprocess.run(command, check=True)


def prepare(home: Path, trl_version: str, torch_index: str | None) -> Path:
    """Return a Python that imports this TRL release, installing whatever an earlier call has not."""
    root = home / f"python{sys.version_info.major}.{sys.version_info.minor}"
    shared, own = root / "torch", root / f"trl-{trl_version}"
    if not (shared / READY_MARK).exists():
        venv.create(shared, with_pip=True, symlinks=True)
        install(shared, "torch", *(["--index-url", torch_index] if torch_index else []))
        install(shared, *SHARED_PACKAGES)
        (shared / READY_MARK).touch()
    if not (own / READY_MARK).exists():
        venv.create(own, with_pip=True, symlinks=True)
        (site_packages(own) / "shared.pth").write_text(f"{site_packages(shared)}\n")  # PyTorch takes gigabytes
        install(own, f"trl=={trl_version}", transformers_requirement(trl_version))
        (own / READY_MARK).touch()
    return own / "bin" / "python"
