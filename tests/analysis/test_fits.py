import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from moonshape.analysis.fits import clopper_pearson, line_and_parabola, line_fit, probit


@given(st.integers(1, 5000), st.floats(0, 1))
def test_intervals_are_those_of_the_exact_binomial_test(size, share):
    hits = round(share * size)
    expected = stats.binomtest(hits, size).proportion_ci(method="exact")
    assert clopper_pearson(hits / size, size) == pytest.approx(tuple(expected), abs=1e-8)


def test_probit_clips_by_half_a_row():
    assert probit([0, 0.3, 1], 200) == pytest.approx(stats.norm.ppf([1 / 400, 0.3, 399 / 400]))


@given(st.integers(0, 1000))
def test_a_line_is_scipys(seed):
    x, y = np.random.default_rng(seed).random((2, 12))
    fit, expected = line_fit(x, y), stats.linregress(x, y)
    assert [*fit.coefficients, fit.r2(x, y)] == pytest.approx(
        [expected.intercept, expected.slope, expected.rvalue**2]
    )


@given(st.integers(0, 1000), st.integers(3, 200), st.sampled_from([0.01, 1]))
def test_a_parabola_is_numpys(seed, size, width):
    x, y = np.random.default_rng(seed).normal(2, width, (2, size))
    parabola, expected = line_and_parabola(x, y)[1], np.polynomial.Polynomial.fit(x, y, 2)
    assert parabola.coefficients == pytest.approx(expected.convert().coef, rel=1e-6)
    assert parabola(x) == pytest.approx(expected(x), rel=1e-6)


def test_what_the_points_do_not_determine_is_none():
    line, parabola = line_and_parabola(np.array([0.1, 0.1, 0.1, 0.7, 0.7]), np.arange(5.0))
    assert line and parabola is None
    assert line_fit([0.1] * 7, range(7)) is None
    assert line_fit([1, 2, 3], [1, np.nan, 3]) is None
    x, y = np.arange(3), np.full(3, 0.1)
    assert line_fit(x, y).r2(x, y) is None
