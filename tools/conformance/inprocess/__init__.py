"""Stand-in hardware for the frameworks that the rig runs as threads of one process."""
