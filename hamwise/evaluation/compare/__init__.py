"""`hamwise compare`: other methods beside Hamwise's own, as a grid over shared parts."""
