"""A chosen model outside the store: writing it, and predicting with it."""
