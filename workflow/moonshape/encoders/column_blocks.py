"""Each input column as a block of features. scikit-learn fits them, on the training rows alone."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.feature_selection import chi2
from sklearn.preprocessing import OneHotEncoder

from moonshape.formats.table_rows import CATEGORY, EMBEDDING, NUMBER, TEXT

State = dict[str, np.ndarray]

WIDTH = 512  # features that the numbers share, and as many for the categories
MAX_BINS, MAX_CATEGORIES = 32, 100
TEXT_COMPONENTS = 256
MAX_TERMS = 30_000
# Words, and single characters of scripts that have no spaces between words.
TERMS: dict[str, Any] = {
    "token_pattern": r"(?u)[\u3040-\u30ff\u3400-\u9fff]|[^\W\u3040-\u30ff\u3400-\u9fff]+"
}
TERMS |= {"ngram_range": (1, 2), "sublinear_tf": True}


def fit_blocks(inputs: pd.DataFrame, kinds: dict[str, str], label: np.ndarray) -> State:
    """What `blocks` needs. Each key starts with its column's place among the sorted names."""
    counts = pd.Series(kinds).value_counts()
    state: State = {}
    for place, name in enumerate(sorted(kinds)):
        cells, kind = inputs[name], kinds[name]
        if kind == NUMBER:
            found = _fit_number(cells.to_numpy(), int(np.clip(WIDTH // counts[kind], 2, MAX_BINS)))
        elif kind == CATEGORY:
            found = _fit_category(cells, int(np.clip(WIDTH // counts[kind], 4, MAX_CATEGORIES)))
        elif kind == TEXT:
            found = _fit_text(cells, label)
        else:
            found = {"mean": np.nan_to_num([cells.mean()])}
        state |= {f"{place}.{key}": array for key, array in found.items()}
    return state


def blocks(inputs: pd.DataFrame, kinds: dict[str, str], state: State) -> Iterator[tuple[str, np.ndarray]]:
    """Each column's kind and features. The columns of embeddings come last, as one block."""
    embedding = []
    for place, name in enumerate(sorted(kinds)):
        cells, kind = inputs[name], kinds[name]
        if kind == NUMBER:
            yield kind, _ramps(cells.to_numpy(), state[f"{place}.edges"])
        elif kind == CATEGORY:
            known = pd.Index(state[f"{place}.categories"].tolist(), dtype=object)
            yield kind, np.eye(len(known) + 1, dtype=np.float32)[known.get_indexer(cells.astype(object))]
        elif kind == TEXT:
            yield kind, _text(cells, state[f"{place}.terms"], state[f"{place}.idf"], state[f"{place}.axes"])
        else:
            embedding.append(cells.fillna(state[f"{place}.mean"][0]).to_numpy(np.float32))
    if embedding:
        yield EMBEDDING, np.column_stack(embedding)


def _fit_number(values: np.ndarray, bins: int) -> State:
    """Half of the edges follow the rows and half the distinct values, which resolves a long, thin tail."""
    known, levels = values[~np.isnan(values)], np.linspace(0, 1, bins // 2 + 1)
    edges = [np.quantile(each, levels) for each in (known, np.unique(known))] if len(known) else [[0.0]]
    return {"edges": np.unique(np.concatenate(edges))}


def _ramps(values: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """The piecewise-linear encoding of Gorishniy et al. 2022, and whether the value is missing."""
    ramps = ((values[:, None] - edges[:-1]) / np.diff(edges)).clip(0, 1)
    return np.column_stack([np.nan_to_num(ramps, nan=0), np.isnan(values)]).astype(np.float32)


def _fit_category(cells: pd.Series, most: int) -> State:
    """The rare ones share a feature with those that training never saw."""
    encoder = OneHotEncoder(min_frequency=2, max_categories=most).fit(cells.to_numpy(object)[:, None])
    rare = encoder.infrequent_categories_[0]
    return {"categories": np.setdiff1d(encoder.categories_[0], [] if rare is None else rare).astype(str)}


def _fit_text(cells: pd.Series, label: np.ndarray) -> State:
    """TF-IDF, reduced by SVD. Terms are weighted by how they go with the label, or topics would fill it."""
    vectorizer = TfidfVectorizer(min_df=2, max_features=MAX_TERMS, dtype=np.float32, **TERMS)
    try:
        counts = vectorizer.fit_transform(cells)
    except ValueError:  # no term comes twice
        return {"terms": np.array([], str), "idf": np.zeros(0), "axes": np.zeros((0, 1), np.float32)}
    weights = np.sqrt(np.nan_to_num(chi2(counts > 0, label)[0])) + 1e-3
    axes = np.diag(weights) if len(weights) <= TEXT_COMPONENTS else None
    if axes is None:
        svd = TruncatedSVD(min(TEXT_COMPONENTS, len(label)), random_state=0).fit(
            counts.multiply(weights).tocsr()
        )
        axes = (svd.components_ * weights).T
    terms = vectorizer.get_feature_names_out().astype(str)
    return {"terms": terms, "idf": vectorizer.idf_, "axes": np.ascontiguousarray(axes, np.float32)}


def _text(cells: pd.Series, terms: np.ndarray, idf: np.ndarray, axes: np.ndarray) -> np.ndarray:
    if not len(terms):
        return np.zeros((len(cells), 1), np.float32)
    vectorizer = TfidfVectorizer(vocabulary=terms.tolist(), dtype=np.float32, **TERMS)
    vectorizer.idf_ = idf
    return vectorizer.transform(cells) @ axes
