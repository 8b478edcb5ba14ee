"""The `grposim` command of a pip install: the same program as the executable."""

import os
import signal
import sys

from grposim import _core


def main() -> int:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and `grposim ... | head` would complain
    return _core.run_program([os.fsencode(word) for word in sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
