"""Holds grposim against the frameworks' real code, run on a CPU with stand-in hardware of known cost."""
