"""What a row is used for."""

TRAIN, VALIDATION, TEST = "train", "validation", "test"
