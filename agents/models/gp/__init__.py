"""The SRFGP: its features, its posterior, how it follows change, and the fast copy that planners read."""
