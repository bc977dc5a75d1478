#!/usr/bin/env python3
"""How well `tmlp train` with no options ranks what users chose after its log ended, beside simple rules that know time.

It needs numpy, scipy, pandas and implicit.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from statistics import mean

import numpy as np
import pandas as pd
import scipy.sparse as sp
from command import Options
from common import Bench, parser
from implicit.cpu.als import AlternatingLeastSquares
from numpy.typing import NDArray
from peers import Metrics, Scorer, evaluate, product_rows
from tables import mean_and_spread, print_header, print_row

DAY = 86_400
# The log up to here is learned from. A feed is judged in several short windows that lead up to it.
PAST_SHARE = 0.95
FEED_WINDOWS = 8
FEED_WINDOW_DAYS = 3


@dataclass(frozen=True)
class Cut:
    past: pd.DataFrame
    # Only the rows of users whom the past has.
    future: pd.DataFrame


def split_rows(log: pd.DataFrame, is_past: "pd.Series[bool]", is_future: "pd.Series[bool]") -> Cut:
    past = log[is_past]
    return Cut(past, log[is_future & log.user_id.isin(past.user_id)])


def latest_share(log: pd.DataFrame) -> Iterator[Cut]:
    is_past = log.timestamp < int(log.timestamp.quantile(PAST_SHARE))
    yield split_rows(log, is_past, ~is_past)


def days_of_each_week(log: pd.DataFrame) -> Iterator[Cut]:
    for weeks_back in reversed(range(FEED_WINDOWS)):
        start = int(log.timestamp.quantile(PAST_SHARE)) - weeks_back * 7 * DAY
        in_window = log.timestamp.between(start, start + FEED_WINDOW_DAYS * DAY, inclusive="left")
        yield split_rows(log, log.timestamp < start, in_window)


def last_items(log: pd.DataFrame) -> Iterator[Cut]:
    """Times are whole days, so a second for each position puts a day's rows in the papers' order."""
    log = log.assign(timestamp=log.timestamp + log.position)
    is_last = log.groupby("user_id").position.rank(ascending=False) == 1
    yield split_rows(log, ~is_last, is_last)


@dataclass(frozen=True)
class Task:
    folder: str
    file: str
    cuts: Callable[[pd.DataFrame], Iterator[Cut]]
    counts_repeats: bool = False
    cutoff: int = 20
    options: Options = field(default_factory=dict)


TASKS = {
    "beauty": Task("beauty", "log.tsv.gz", latest_share),
    "retail": Task("retail", "log.tsv.gz", latest_share),
    "retail-repeats": Task("retail", "log.tsv.gz", latest_share, counts_repeats=True),
    "grocery": Task("grocery", "interactions.tsv", latest_share),
    "deskdrop": Task("deskdrop", "log.tsv.gz", days_of_each_week),
    "beauty-next": Task("beauty", "log.tsv.gz", last_items, cutoff=10, options={"split": "last"}),
}


@dataclass(frozen=True)
class Measurement:
    metrics: Metrics
    users: int
    # The recall that training printed.
    printed: float = float("nan")


def pooled(measurements: list[Measurement]) -> Measurement:
    """Each user of each cut counts once."""
    users = [measurement.users for measurement in measurements]
    recall, ndcg = np.average([measurement.metrics for measurement in measurements], axis=0, weights=users)
    return Measurement(Metrics(recall, ndcg), sum(users), mean(measurement.printed for measurement in measurements))


def measure_tmlp(bench: Bench, task: Task, cut: Cut, seed: int) -> Measurement:
    past = bench.scratch("past.tsv")
    future = bench.scratch("future.tsv")
    model = bench.scratch("tomorrow.tmlp")
    cut.past.to_csv(past, sep="\t", index=False)
    cut.future.to_csv(future, sep="\t", index=False)
    inputs = replace(bench.inputs(task.folder), interactions=[past], valid=None, test=None, options=task.options)
    summary = bench.train(inputs, {"seed": seed}, model)[-1]

    flags = ["--include-seen"] if task.counts_repeats else []
    figures = bench.tmlp("eval", model, "--test", future, *flags)[-1]
    metrics = Metrics(figures[f"test_recall@{task.cutoff}"], figures[f"test_ndcg@{task.cutoff}"])
    prefix = "with_repeats_valid" if task.counts_repeats else "final_valid"
    return Measurement(metrics, figures["users"], summary[f"{prefix}_recall@{task.cutoff}"])


def same_for_all(scores: NDArray[np.float32], users: NDArray[np.int64]) -> NDArray[np.float32]:
    return np.tile(scores, (len(users), 1))


def measure_peers(task: Task, cut: Cut) -> dict[str, Measurement]:
    """Half-lives are in lengths of the window that is judged. Nothing is tuned to a set."""
    users = pd.Index(cut.past.user_id.unique())
    items = pd.Index(pd.concat([cut.past.item_id, cut.future.item_id]).unique())
    end = cut.past.timestamp.max()
    ages = (end - cut.past.timestamp.to_numpy()) / (cut.future.timestamp.max() - end)

    def matrix(rows: pd.DataFrame, values: NDArray[np.float64]) -> sp.csr_matrix:
        cells = (users.get_indexer(rows.user_id), items.get_indexer(rows.item_id))
        return sp.csr_matrix((values.astype(np.float32), cells), shape=(len(users), len(items)))

    def decayed(half_life: float) -> sp.csr_matrix:
        # The floor keeps old pairs in the matrix.
        return matrix(cut.past, np.exp2(-ages / half_life).clip(min=1e-9))

    own = decayed(2)
    trend = np.asarray(decayed(0.25).sum(axis=0)).ravel()
    confidence = own.minimum(1) * 3 + own.sign() * 0.05
    als = AlternatingLeastSquares(factors=64, regularization=20, alpha=30, iterations=12, random_state=0)
    als.fit(confidence, show_progress=False)
    scorers: dict[str, Scorer] = {
        "trending": partial(same_for_all, trend),
        "decayed ALS": partial(product_rows, als.user_factors, als.item_factors.T),
    }

    seen = own.sign()
    truth = matrix(cut.future, np.ones(len(cut.future))).sign()
    if task.counts_repeats:
        scorers["buy again"] = lambda rows: own[rows].toarray() + 1e-6 * trend
        seen = sp.csr_matrix(seen.shape)
    truth = truth - truth.multiply(seen)
    truth.eliminate_zeros()
    user_count = int(np.count_nonzero(truth.getnnz(axis=1)))
    return {name: Measurement(evaluate(scorer, seen, truth), user_count) for name, scorer in scorers.items()}


def best_peer(task: Task, cuts: list[Cut]) -> str:
    by_cut = [measure_peers(task, cut) for cut in cuts]
    metrics = {name: pooled([peers[name] for peers in by_cut]).metrics for name in by_cut[0]}
    best = max(metrics, key=lambda name: metrics[name])
    return f"{metrics[best].recall:.4f} / {metrics[best].ndcg:.4f}, {best}"


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--sets", nargs="+", default=list(TASKS), choices=TASKS)
    arguments.add_argument("--seeds", type=int, default=3)
    args = arguments.parse_intermixed_args()
    bench = Bench(args)

    print_header("Log", "tmlp", "It printed", "Best simple peer")
    for name in args.sets:
        task = TASKS[name]
        log = pd.read_csv(bench.data / task.folder / task.file, sep="\t", dtype={"user_id": str, "item_id": str})
        cuts = list(task.cuts(log.rename(columns={"time": "timestamp"})))
        runs = [pooled([measure_tmlp(bench, task, cut, seed) for cut in cuts]) for seed in range(1, args.seeds + 1)]
        recall = mean_and_spread([run.metrics.recall for run in runs])
        ndcg = mean_and_spread([run.metrics.ndcg for run in runs])
        # The peers rank for one moment, and each user's last item has its own.
        peer = "" if task.cuts is last_items else best_peer(task, cuts)
        print_row(name, f"{recall} / {ndcg}", f"{mean(run.printed for run in runs):.3f}", peer)


if __name__ == "__main__":
    main()
