"""Empirical risk minimisation: the training rows as they are."""

from moonshape.algorithms.algorithm import Algorithm


class ERM(Algorithm):
    name = "erm"
