"""Holds grposim against TRL's real AsyncGRPOTrainer, run on a CPU with stand-in hardware of known cost."""
