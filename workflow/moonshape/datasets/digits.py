"""scikit-learn's handwritten digits, under a red or blue tint that is hard to read."""

from collections.abc import Iterator

import numpy as np

from moonshape.datasets.dataset import Counts, Generated
from moonshape.formats.sample import Sample
from moonshape.formats.splits import TEST, TRAIN

HUES = {"red": 0.625, "blue": 0.375}  # red's share of the ink, before noise
HUE_NOISE = 0.12
GREEN = 0.25
LABELS = ("low", "high")


def _tinted(train_counts: Counts, test_counts: Counts, seed: int) -> Iterator[Sample]:
    """A training digit has one tint. A test digit is shown in both, and its two rows share a cluster."""
    from sklearn.datasets import load_digits  # slow to import

    digits = load_digits()
    random = np.random.default_rng(seed)
    noise = {tint: random.normal(0, HUE_NOISE, len(digits.images)) for tint in HUES}

    def sample(index: int, label: str, tint: str, split: str) -> Sample:
        red = np.clip(HUES[tint] + noise[tint][index], 0, 1)
        pixels = digits.images[index, :, :, None] / 16 * [red, GREEN, 1 - red]
        name = f"digit-{index:04}"
        return Sample(f"{name}-{tint}", (pixels * 255).round().astype(np.uint8), label, tint, split, name)

    for label in LABELS:
        unused = random.permutation(np.flatnonzero((digits.target >= 5) == (label == "high"))).tolist()
        test = [unused.pop() for _ in unused[: max(_count(test_counts, label, tint) for tint in HUES)]]
        for tint in HUES:
            train = [unused.pop() for _ in unused[: _count(train_counts, label, tint)]]
            yield from (sample(index, label, tint, TRAIN) for index in train)
        yield from (sample(index, label, tint, TEST) for index in test or unused for tint in HUES)


def _count(counts: Counts, label: str, tint: str) -> int:
    """A count for a whole tint is shared between the labels."""
    of_label, of_tint = counts.get(label), counts.get(tint)
    if isinstance(of_label, dict):
        return of_label.get(tint, 0)
    return (of_tint + LABELS.index(label)) // 2 if isinstance(of_tint, int) else 0


DIGITS = Generated(
    name="digits",
    needs={"train": "needs counts, as in 'train: {low: {red: 450, blue: 50}, high: ...}'"},
    generate=_tinted,
)
