"""A table's two sets of features, `linear` and `trees`, and keeping them in the store."""

from collections.abc import Callable
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
from sklearn.ensemble import GradientBoostingClassifier

from moonshape.base.files import write_arrays
from moonshape.encoders.column_blocks import State, blocks, fit_blocks
from moonshape.encoders.text_encoder import TextEncoder
from moonshape.formats.table_rows import CATEGORY, EMBEDDING, NUMBER, TEXT, TableRows
from moonshape.store.entry import read_if_whole
from moonshape.store.stored_features import StoredFeatures

FITTED_ROWS = 50_000  # rows are in random order, and so many settle an encoding
WIDE_BLOCK = 10  # prose and embeddings weigh as much as so many other columns
TREES, MAX_TREES, DEPTH = 100, 300, 4  # boosting grows a tree for each class in each round
BOOSTING = {"learning_rate": 0.25, "min_samples_leaf": 30, "subsample": 0.5, "random_state": 0}
SPLIT_CANDIDATES = 32


class Linear:
    """One-hot categories, piecewise-linear numbers, TF-IDF and embeddings: a head on them is additive."""

    def __init__(self, kinds: dict[str, str], state: State) -> None:
        self.kinds = kinds
        self.state = state

    @classmethod
    def fit(cls, inputs: pd.DataFrame, kinds: dict[str, str], label: np.ndarray) -> Self:
        """Each block is scaled to a total variance of 1, or of WIDE_BLOCK. One-hot columns are near 1."""
        state, scales = fit_blocks(inputs, kinds, label), []
        for kind, block in blocks(inputs, kinds, state):
            spread = np.sqrt(
                block.var(axis=0, dtype=float).sum() / (WIDE_BLOCK if kind in (TEXT, EMBEDDING) else 1)
            )
            scales.append(1 if kind == CATEGORY or not spread else 1 / spread)
        return cls(kinds, state | {"scales": np.array(scales, np.float32)})

    def __call__(self, inputs: pd.DataFrame) -> np.ndarray:
        each = zip(blocks(inputs, self.kinds, self.state), self.state["scales"], strict=True)
        return np.hstack([block * scale for (_, block), scale in each])


class Trees(Linear):
    """The output of each tree of a gradient-boosted ensemble, which holds the columns' interactions."""

    @classmethod
    def fit(cls, inputs: pd.DataFrame, kinds: dict[str, str], label: np.ndarray) -> Self:
        state = fit_blocks(inputs, kinds, label)
        x, classes = cls(kinds, state)._splittable(inputs), len(np.unique(label))
        rounds = TREES if classes == 2 else max(1, min(TREES, MAX_TREES // classes))
        settings = BOOSTING | {"min_samples_leaf": min(BOOSTING["min_samples_leaf"], max(1, len(x) // 40))}
        boosted = GradientBoostingClassifier(
            n_estimators=rounds, max_depth=DEPTH, max_features=min(x.shape[1], SPLIT_CANDIDATES), **settings
        ).fit(x, label)
        trees = [estimator.tree_ for estimator in boosted.estimators_.ravel()]
        nodes = {
            key: np.zeros((len(trees), 2 ** (DEPTH + 1)))
            for key in ("left", "right", "feature", "threshold", "value")
        }
        for row, tree in enumerate(trees):
            is_leaf, own = tree.children_left < 0, np.arange(tree.node_count)  # a leaf leads to itself
            nodes["left"][row, own] = np.where(is_leaf, own, tree.children_left)
            nodes["right"][row, own] = np.where(is_leaf, own, tree.children_right)
            nodes["feature"][row, own], nodes["threshold"][row, own] = (
                tree.feature.clip(min=0),
                tree.threshold,
            )
            nodes["value"][row, own] = tree.value[:, 0, 0].clip(
                -10, 10
            )  # a pure leaf's Newton step is unbounded
        return cls(
            kinds, state | nodes | {key: nodes[key].astype(int) for key in ("left", "right", "feature")}
        )

    def __call__(self, inputs: pd.DataFrame) -> np.ndarray:
        x, state = self._splittable(inputs), self.state
        tree = np.arange(len(state["value"]))
        node = np.zeros((len(x), len(tree)), int)
        for _ in range(DEPTH):
            goes_left = (
                np.take_along_axis(x, state["feature"][tree, node], 1) <= state["threshold"][tree, node]
            )
            node = np.where(goes_left, state["left"][tree, node], state["right"][tree, node])
        return state["value"][tree, node].astype(np.float32)

    def _splittable(self, inputs: pd.DataFrame) -> np.ndarray:
        """A number is one column that rises with it, and is lowest where it is missing."""
        return np.column_stack(
            [
                block[:, :-1].sum(axis=1) - block[:, -1] if kind == NUMBER else block
                for kind, block in blocks(inputs, self.kinds, self.state)
            ]
        )


ENCODINGS: dict[str, type[Linear]] = {"linear": Linear, "trees": Trees}


def table_encoder(
    stored: StoredFeatures, rows: TableRows, study: TableRows, device: str
) -> Callable[[np.ndarray], np.ndarray]:
    """From positions among `rows` to their features. A new encoding is fitted on `study`."""
    backbone = stored.backbone
    if backbone.weights:
        text = TextEncoder(study.kinds, Path(backbone.weights).parent, device)
        return lambda part: text(rows.inputs.iloc[part])
    kind = ENCODINGS[backbone.architecture]
    if (state := read_if_whole(stored.encoding_file)) is None:
        fitted = slice(min(study.n_train, FITTED_ROWS))
        state = kind.fit(study.inputs[fitted], study.kinds, study.label[fitted]).state
        for file in stored.folder.glob("rows-*.npz"):  # another processor may have fitted their encoding
            file.unlink()
        write_arrays(stored.encoding_file, state)
    encoding = kind(study.kinds, state)
    return lambda part: encoding(rows.inputs.iloc[part])
