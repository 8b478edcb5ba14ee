"""Holds the scripts of `grposim launch` against the real argument parsers of TRL and verl."""
