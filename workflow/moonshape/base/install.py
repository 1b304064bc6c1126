"""This copy of moonshape: its version, and where its files lie."""

from pathlib import Path

VERSION = "0.2.0"

LIBRARY = Path(__file__).parents[1]
# The Snakefile's folder: a clone, or the copy that a wheel carries.
ROOT = LIBRARY / "bundled" if (LIBRARY / "bundled").exists() else LIBRARY.parents[1]
