"""The estimators, one in each file. The tables, the figure and the benchmark follow from `ESTIMATORS`."""

from moonshape.estimate.estimators.agreement_line import ALINE
from moonshape.estimate.estimators.confidence_difference import DOC
from moonshape.estimate.estimators.probable_labels import MOONSHAPE
from moonshape.estimate.estimators.thresholded_confidence import ATC

ESTIMATORS = [DOC, ATC, ALINE, MOONSHAPE]
