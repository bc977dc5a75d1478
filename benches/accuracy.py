#!/usr/bin/env python3
"""Test Recall@20 and NDCG@20 of `tmlp train` with no options, beside peers that are tuned on validation.

It needs numpy, scipy, pandas and implicit.
"""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import mean, stdev

import numpy as np
import pandas as pd
import scipy.linalg
import scipy.sparse as sp
from common import MODALITIES, Bench, Line, paper_weights, parser, print_header, print_row
from implicit.cpu.als import AlternatingLeastSquares
from numpy.typing import NDArray

SETS = ["baby", "sports", "beauty", "lastfm", "grocery"]
Scorer = Callable[[NDArray[np.int64]], NDArray[np.float32]]


def read_splits(folder: Path) -> list[sp.csr_matrix]:
    """Training, validation and test pairs; a single file is split by time as tmlp splits it."""
    if (folder / "train.tsv").exists():
        parts = [pd.read_csv(folder / f"{part}.tsv", sep="\t", dtype=str) for part in ("train", "valid", "test")]
    else:
        rows = pd.read_csv(folder / "interactions.tsv", sep="\t").sort_values(["time", "user_id", "item_id"])
        valid_from, test_from = (len(rows) - int(len(rows) * share) for share in (0.1 + 0.2, 0.2))
        parts = [rows[:valid_from], rows[valid_from:test_from], rows[test_from:]]
        parts = [part[part.user_id.isin(parts[0].user_id) & part.item_id.isin(parts[0].item_id)] for part in parts]
    users, items = (pd.Index(pd.concat(parts)[column].unique()) for column in ("user_id", "item_id"))
    places = [(users.get_indexer(part.user_id), items.get_indexer(part.item_id)) for part in parts]
    return [sp.csr_matrix((np.ones(len(its[0]), np.float32), its), shape=(len(users), len(items))) for its in places]


def marks(scorer: Scorer, seen: sp.csr_matrix, truth: sp.csr_matrix, step: int = 1) -> tuple[float, float]:
    """Recall@20 and NDCG@20 of every `step`-th user."""
    users, discount, found = np.flatnonzero(truth.getnnz(axis=1))[::step], 1 / np.log2(np.arange(2, 22)), []
    for block in np.array_split(users, len(users) // 2000 + 1):
        scores = -scorer(block)
        scores[seen[block].nonzero()] = np.inf
        best = np.argpartition(scores, 20, axis=1)[:, :20]
        best = np.take_along_axis(best, np.take_along_axis(scores, best, 1).argsort(1), 1)
        found.append(truth[block[:, None], best].toarray())
    hits, wanted = np.concatenate(found), truth.getnnz(axis=1)[users]
    return (hits.sum(1) / wanted).mean(), (hits @ discount / discount.cumsum()[np.minimum(wanted, 20) - 1]).mean()


def product(left: sp.csr_matrix, right: NDArray[np.float32], users: NDArray[np.int64]) -> NDArray[np.float32]:
    return np.asarray(left[users] @ right)


def ease(train: sp.csr_matrix) -> Iterator[Scorer]:
    for ridge in (50, 200, 800):
        gram = (train.T @ train + ridge * sp.eye(train.shape[1], dtype=np.float32)).toarray(order="F")
        inverse = scipy.linalg.inv(gram, overwrite_a=True, check_finite=False, assume_a="pos").T
        inverse /= -inverse.diagonal().copy()
        np.fill_diagonal(inverse, 0)
        yield partial(product, train, inverse)


def als(train: sp.csr_matrix) -> Iterator[Scorer]:
    for factors, regularization, confidence in [
        (32, 10, 5),
        (64, 30, 10),
        (64, 100, 40),
        (128, 60, 20),
        (128, 200, 80),
    ]:
        model = AlternatingLeastSquares(factors, regularization, confidence, iterations=10, random_state=1)
        model.fit(train, show_progress=False)
        yield partial(product, model.user_factors, model.item_factors.T)


def summary(runs: list[Line]) -> str:
    figures = [[run[f"test_{metric}@20"] for run in runs] for metric in ("recall", "ndcg")]
    return " / ".join(f"{mean(its):.4f}" + (f" ± {stdev(its):.4f}" if len(its) > 1 else "") for its in figures)


class Accuracy(Bench):
    def defaults(self) -> None:
        print_header("Set", "No options, three seeds", "A run")
        for name in self.args.sets:
            runs = [self.train(self.data(name), {"seed": seed})[-1] for seed in (1, 2, 3)]
            print_row(name, summary(runs), f"{mean(run['seconds'] for run in runs):.0f} s")

    def variants(self) -> None:
        print_header("Set", "With the paper's weights", "Without features", "With noise as the only modality")
        for name in self.args.sets:
            items, noise = self.path("noise.txt"), self.path("noise.npy")
            rows = pd.concat(
                pd.read_csv(path, sep="\t", dtype=str)
                for path in (self.args.data / name).glob("*[ns].tsv")
                if path.stem != "titles"
            )
            rows.item_id.drop_duplicates().to_csv(items, index=False)
            np.save(noise, np.random.default_rng(1).standard_normal((rows.item_id.nunique(), 384), dtype=np.float32))
            bare = self.data(name, ())[:6]
            weighted = summary(self.train(self.data(name), paper_weights(name))[-1:]) if name in MODALITIES else ""
            others = [
                summary(self.train(data, {})[-1:])
                for data in (bare, [*bare, "--items", items, "--features", f"noise={noise}"])
            ]
            print_row(name, weighted, *others)

    def peers(self) -> None:
        print_header("Set", "implicit ALS", "EASE")
        for name in self.args.sets:
            train, valid, test = read_splits(self.args.data / name)
            validate = partial(marks, seen=train, truth=valid, step=1 + valid.nnz // 10_000)
            print_row(
                name,
                *(
                    "{:.4f} / {:.4f}".format(*marks(max(peer(train), key=validate), train, test))
                    for peer in (als, ease)
                ),
            )


def main() -> None:
    arguments, parts = parser(__doc__), ["defaults", "variants", "peers"]
    arguments.add_argument("--only", nargs="+", default=parts, choices=parts)
    arguments.add_argument("--sets", nargs="+", default=SETS, choices=SETS)
    bench = Accuracy(arguments.parse_args())
    for part in bench.args.only:
        getattr(bench, part)()


if __name__ == "__main__":
    main()
