"""Zoos from the user's own predictions and accuracies."""
