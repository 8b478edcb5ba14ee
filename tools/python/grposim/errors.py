"""What a command raises where the program would exit with status 2 or 3."""


class InputError(ValueError):
    """Input that is wrong or past a limit. The message says where, and what to do."""


class WouldFail(RuntimeError):
    """A well-formed configuration that would hang, crash or run out of memory in a real run."""
