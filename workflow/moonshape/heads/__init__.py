"""Linear heads on frozen features: the quick zoo."""
