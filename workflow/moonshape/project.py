"""What the Snakefile of a folder from `moonshape init` imports."""

from moonshape.base.install import ROOT

__all__ = ["ROOT"]
