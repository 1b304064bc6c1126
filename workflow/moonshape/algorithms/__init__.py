"""Training algorithms, which heads and whole networks share."""
