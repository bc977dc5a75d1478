"""The recommenders that tmlp's accuracy is compared with, ALS and EASE, and their evaluation."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy.linalg
import scipy.sparse as sp
from implicit.cpu.als import AlternatingLeastSquares
from numpy.typing import NDArray

# Gives a row of item scores for each of the users.
Scorer = Callable[[NDArray[np.int64]], NDArray[np.float32]]


class AlsSettings(NamedTuple):
    factors: int
    regularization: float
    confidence: float


class Metrics(NamedTuple):
    """As a tuple it orders by recall, with NDCG to break ties."""

    recall: float
    ndcg: float


class Splits(NamedTuple):
    """Matrices of users by items."""

    train: sp.csr_matrix
    valid: sp.csr_matrix
    test: sp.csr_matrix


CUTOFF = 20
# The shares that `split=time` holds out by default.
VALID_SHARE = 0.1
TEST_SHARE = 0.2
# Bounds the memory of a dense block of scores.
USERS_PER_BLOCK = 2000
# Settings are chosen on a sample of the users, with at most about this many validation pairs, to save time.
TUNING_PAIRS = 10_000

# The settings that validation chooses among.
EASE_RIDGES = [50, 200, 800]
ALS_SETTINGS = [
    AlsSettings(factors=32, regularization=10, confidence=5),
    AlsSettings(factors=64, regularization=30, confidence=10),
    AlsSettings(factors=64, regularization=100, confidence=40),
    AlsSettings(factors=128, regularization=60, confidence=20),
    AlsSettings(factors=128, regularization=200, confidence=80),
]


def split_by_time(path: Path) -> list[pd.DataFrame]:
    """Cuts a file as tmlp does, which leaves out the users and items that training never sees."""
    rows = pd.read_csv(path, sep="\t").sort_values(["time", "user_id", "item_id"])
    valid_from = len(rows) - int(len(rows) * (VALID_SHARE + TEST_SHARE))
    test_from = len(rows) - int(len(rows) * TEST_SHARE)
    train = rows[:valid_from]
    parts = [train]
    for part in (rows[valid_from:test_from], rows[test_from:]):
        is_known = part.user_id.isin(train.user_id) & part.item_id.isin(train.item_id)
        parts.append(part[is_known])
    return parts


def read_splits(folder: Path) -> Splits:
    if (folder / "train.tsv").exists():
        parts = [pd.read_csv(folder / f"{part}.tsv", sep="\t", dtype=str) for part in Splits._fields]
    else:
        parts = split_by_time(folder / "interactions.tsv")

    everything = pd.concat(parts)
    users = pd.Index(everything.user_id.unique())
    items = pd.Index(everything.item_id.unique())
    matrices = []
    for part in parts:
        rows = users.get_indexer(part.user_id)
        columns = items.get_indexer(part.item_id)
        ones = np.ones(len(part), np.float32)
        matrices.append(sp.csr_matrix((ones, (rows, columns)), shape=(len(users), len(items))))
    return Splits(*matrices)


def top_items(scorer: Scorer, users: NDArray[np.int64], seen: sp.csr_matrix) -> NDArray[np.intp]:
    """Each user's best unseen items, best first."""
    # NumPy sorts upwards.
    costs = -scorer(users)
    costs[seen[users].nonzero()] = np.inf
    unordered = np.argpartition(costs, CUTOFF, axis=1)[:, :CUTOFF]
    order = np.take_along_axis(costs, unordered, axis=1).argsort(axis=1)
    return np.take_along_axis(unordered, order, axis=1)


def evaluate(scorer: Scorer, seen: sp.csr_matrix, truth: sp.csr_matrix, user_stride: int = 1) -> Metrics:
    """Averages over every `user_stride`-th user who has items in `truth`."""
    relevant_counts = truth.getnnz(axis=1)
    users = np.flatnonzero(relevant_counts)[::user_stride]
    hits_by_block = []
    for block in np.array_split(users, len(users) // USERS_PER_BLOCK + 1):
        recommended = top_items(scorer, block, seen)
        hits_by_block.append(truth[block[:, None], recommended].toarray())
    hits = np.concatenate(hits_by_block)

    relevant = relevant_counts[users]
    recalls = hits.sum(axis=1) / relevant
    ranks = np.arange(1, CUTOFF + 1)
    discounts = 1 / np.log2(ranks + 1)
    ideal_gains = discounts.cumsum()[np.minimum(relevant, CUTOFF) - 1]
    ndcgs = hits @ discounts / ideal_gains
    return Metrics(recall=recalls.mean(), ndcg=ndcgs.mean())


def evaluate_best(scorers: Iterable[Scorer], splits: Splits) -> Metrics:
    """The test metrics of the scorer that validates best."""
    user_stride = 1 + splits.valid.nnz // TUNING_PAIRS
    validate = partial(evaluate, seen=splits.train, truth=splits.valid, user_stride=user_stride)
    best = max(scorers, key=validate)
    return evaluate(best, seen=splits.train, truth=splits.test)


def product_rows(left: sp.csr_matrix, right: NDArray[np.float32], users: NDArray[np.int64]) -> NDArray[np.float32]:
    return np.asarray(left[users] @ right)


def ease(train: sp.csr_matrix) -> Iterator[Scorer]:
    """A scorer for each ridge. They are made one at a time, since each holds a dense matrix of items by items."""
    identity = sp.eye(train.shape[1], dtype=np.float32)
    for ridge in EASE_RIDGES:
        # LAPACK works in place only in Fortran order. The inverse is symmetric, so its transpose is itself in C order.
        gram = (train.T @ train + ridge * identity).toarray(order="F")
        weights = scipy.linalg.inv(gram, overwrite_a=True, check_finite=False, assume_a="pos").T
        weights /= -weights.diagonal().copy()
        np.fill_diagonal(weights, 0)
        yield partial(product_rows, train, weights)


def als(train: sp.csr_matrix) -> Iterator[Scorer]:
    for settings in ALS_SETTINGS:
        model = AlternatingLeastSquares(
            factors=settings.factors,
            regularization=settings.regularization,
            alpha=settings.confidence,
            iterations=10,
            random_state=1,
        )
        model.fit(train, show_progress=False)
        yield partial(product_rows, model.user_factors, model.item_factors.T)
