"""Errors, logs and files: what every other package stands on."""
