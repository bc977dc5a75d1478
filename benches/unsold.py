#!/usr/bin/env python3
"""What items without sales cost and earn, and how well unusual features and logs are taken.

All but the young Beauty and Retail's new products are on shops from `tmlp synth`. It needs numpy and pandas.
"""

import io
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from command import Inputs, run
from common import Bench, run_parts
from numpy.typing import NDArray
from tables import print_header, print_row

TOP_N = 20
# The share of the rows that is tested on: the latest in a log with times, and a random one otherwise.
TEST_SHARE = 0.1
SOLD_SHARE = 0.05
BEST_SELLERS = 50
COPIES = 30
# A copy's features differ from the original's by noise of this relative size, which gives a cosine of 0.995.
COPY_NOISE = 0.1
# A young shop has seen only a quarter of its users' purchases. It has few users, or about this many sales of each item.
YOUNG_TEST_SHARE = 0.75
YOUNG_USERS = 1000
EVEN_SALES = 6

Vectors = NDArray[np.float32]


@dataclass(frozen=True)
class Result:
    recall: float
    # Of the recommendations, and of the test rows, the shares of the items that have no training rows.
    slots: float
    purchases: float

    def __str__(self) -> str:
        return f"{self.recall:.4f} ({self.slots:.1%})"


class Shop:
    """A log that is cut in two, and its items' features."""

    def __init__(
        self, bench: Bench, log: pd.DataFrame, vectors: Vectors, has_times: bool, test_share: float = TEST_SHARE
    ) -> None:
        self.bench = bench
        self.vectors = vectors
        is_test = np.random.default_rng(1).random(len(log)) < test_share
        if has_times:
            is_test = (log.time > log.time.quantile(1 - test_share)).to_numpy()
        self.train = log[~is_test] if has_times else log[~is_test].drop(columns="time")
        self.set_test(log[is_test])

    def set_test(self, rows: pd.DataFrame) -> None:
        """Keeps the known users' new items."""
        pairs = rows[rows.user_id.isin(self.train.user_id)][["user_id", "item_id"]].drop_duplicates()
        joined = pairs.merge(self.train[["user_id", "item_id"]].drop_duplicates(), how="left", indicator=True)
        self.test = joined[joined["_merge"] == "left_only"][["user_id", "item_id"]]

    def sold(self) -> NDArray[np.int64]:
        return np.sort(self.train.item_id.unique())

    def content(self, name: str, items: NDArray[np.int64]) -> Inputs:
        ids = self.bench.scratch(f"{name}.txt")
        features = self.bench.scratch(f"{name}.npy")
        np.savetxt(ids, items, "%d")
        np.save(features, self.vectors[items])
        return Inputs(items=ids, features={"text": features})

    def fit(self, content: Inputs) -> Path:
        log = self.bench.scratch("log.tsv")
        self.train.to_csv(log, sep="\t", index=False)
        model = self.bench.scratch("unsold.tmlp")
        self.bench.train(replace(content, interactions=[log]), {}, model)
        return model

    def grown(self, model: Path, content: Inputs) -> Path:
        grown = self.bench.scratch("grown.tmlp")
        self.bench.tmlp("add-items", model, *content.words(), "--out", grown)
        return grown

    def measure(self, model: Path) -> Result:
        output = run(self.bench.command, "topn", model, "-n", TOP_N, "--all-users")
        return self.result(pd.read_csv(io.StringIO(output), sep="\t", dtype=self.test.dtypes.to_dict()))

    def result(self, hits: pd.DataFrame) -> Result:
        hits = hits[hits.user_id.isin(self.test.user_id)]
        joined = self.test.merge(hits, how="left", on=["user_id", "item_id"])
        recall = joined.score.notna().groupby(joined.user_id).mean().mean()
        slots = 1 - hits.item_id.isin(self.train.item_id).mean()
        return Result(recall, slots, purchases=1 - self.test.item_id.isin(self.train.item_id).mean())

    def by_popularity(self) -> Result:
        counts = self.train.drop_duplicates(["user_id", "item_id"]).item_id.value_counts()
        longest = self.train.groupby("user_id").size().max()
        best = counts.head(TOP_N + longest).rename("score").reset_index()
        hits = self.test[["user_id"]].drop_duplicates().merge(best, how="cross")
        seen = hits.merge(self.train[["user_id", "item_id"]].drop_duplicates(), how="left", indicator=True)
        return self.result(seen[seen["_merge"] == "left_only"].groupby("user_id").head(TOP_N))

    def print_unsold(self, label: str) -> None:
        """Every item with features that has no training rows is left out, trained with, and added later."""
        everything = np.arange(len(self.vectors))
        model = self.fit(self.content("sold", self.sold()))
        without = self.measure(model)
        added = self.measure(self.grown(model, self.content("unsold", np.setdiff1d(everything, self.sold()))))
        trained = self.measure(self.fit(self.content("all", everything)))
        print_row(label, f"{without.purchases:.1%}", f"{without.recall:.4f}", trained, added)


def synthetic(bench: Bench, *, users: int, items: int, interactions: int) -> tuple[pd.DataFrame, Vectors]:
    inputs = bench.shop(users=users, items=items, interactions=interactions)
    return pd.read_csv(inputs.interactions[0], sep="\t"), np.load(inputs.features["text"])


def with_copies(log: pd.DataFrame, vectors: Vectors) -> Vectors:
    originals = np.repeat(vectors[log.item_id.value_counts().index[:BEST_SELLERS]], COPIES, axis=0)
    noise = np.random.default_rng(1).standard_normal(originals.shape, dtype=np.float32)
    return np.concatenate([vectors, originals + np.float32(COPY_NOISE * originals.std()) * noise])


def unsold(bench: Bench) -> None:
    print_header("Recall@20 (their share of the lists)", "Their sales", "Left out", "In training", "Added later")
    large_log, large_vectors = synthetic(bench, users=5000, items=10_000, interactions=600_000)
    has_sold = np.random.default_rng(1).random(len(large_vectors)) < SOLD_SHARE
    log, vectors = synthetic(bench, users=5000, items=2000, interactions=50_000)
    for has_times, ending in ((False, ""), (True, ", with times")):
        Shop(bench, large_log[has_sold[large_log.item_id]], large_vectors, has_times).print_unsold(
            f"5% have sold{ending}"
        )
        Shop(bench, log, with_copies(log, vectors), has_times).print_unsold(f"Copies of best sellers{ending}")

    draws = np.random.default_rng(2).random(len(log))
    even_log = log[draws < EVEN_SALES / log.groupby("item_id").item_id.transform("size")]
    young_logs = {"best sellers": log[log.user_id < YOUNG_USERS], "even sales": even_log}
    for label, young_log in young_logs.items():
        shop = Shop(bench, young_log, vectors, has_times=False, test_share=YOUNG_TEST_SHARE)
        shop.print_unsold(f"A young shop with {label}")


def young(bench: Bench) -> None:
    """Beauty's whole catalog with its text, and a small part of its log."""
    print_header("Beauty", "Their sales", "Left out", "In training", "Added later")
    folder = bench.data / "beauty"
    vectors = np.load(folder / "text.npy").astype(np.float32)
    rows = {item: row for row, item in enumerate((folder / "items.txt").read_text().split())}
    log = pd.read_csv(folder / "log.tsv.gz", sep="\t")
    log = pd.DataFrame({"user_id": log.user_id, "item_id": log.item_id.map(rows), "time": log.timestamp})
    for share in (0.05, 0.1):
        Shop(bench, log, vectors, has_times=False, test_share=1 - share).print_unsold(
            f"A random {share:.0%} of the log"
        )
    first_years = log[log.time < log.time.quantile(0.12)]
    Shop(bench, first_years, vectors, has_times=True, test_share=0.3).print_unsold("Its first 8%, with times")


def launches(bench: Bench) -> None:
    """Retail's products that first sell after a date, with their descriptions as the only content."""
    print_header("Retail, cut at", "New products", "Their sales", "Left out", "In training", "Added later")
    log = pd.read_csv(bench.data / "retail/log.tsv.gz", sep="\t", dtype={"item_id": str})
    log = log.rename(columns={"timestamp": "time"})
    export = pd.read_csv(bench.data / "retail/export.csv.gz", dtype=str).dropna(subset="Description")
    titles = export.groupby("StockCode").Description.agg(lambda texts: texts.mode()[0])

    def catalog(name: str, items: pd.Series) -> Inputs:
        path = bench.scratch(f"{name}.csv")
        titles[titles.index.isin(items)].to_csv(path)
        return Inputs(catalog=path)

    for share in (0.6, 0.7, 0.8, 0.95):
        start, end = log.time.quantile([share, share + 0.05])
        shop = Shop(bench, log, np.empty(0, np.float32), has_times=True)
        shop.train = log[log.time <= start]
        later = log[(log.time > start) & (log.time <= end)]
        shop.set_test(later)
        new_items = later.item_id[~later.item_id.isin(shop.train.item_id)].drop_duplicates()
        model = shop.fit(catalog("sold", shop.train.item_id))
        without = shop.measure(model)
        added = shop.measure(shop.grown(model, catalog("new", new_items)))
        trained = shop.measure(shop.fit(catalog("all", pd.concat([shop.train.item_id, new_items]))))
        print_row(f"{share:.0%}", len(new_items), f"{without.purchases:.1%}", f"{without.recall:.4f}", trained, added)


def features(bench: Bench) -> None:
    print_header("Features", "Recall@20")
    log, vectors = synthetic(bench, users=3000, items=2000, interactions=20_000)
    times = np.random.default_rng(1).uniform(1.6e9, 1.7e9, (len(vectors), 1)).astype(np.float32)
    variants = {"Clean": vectors, "Plus 1000": vectors + 1000, "With a timestamp": np.hstack([vectors, times])}
    shop = Shop(bench, log, vectors, has_times=False)
    print_row("None", f"{shop.measure(shop.fit(Inputs())).recall:.4f}")
    for label, shop.vectors in variants.items():
        print_row(label, f"{shop.measure(shop.fit(shop.content('all', shop.sold()))).recall:.4f}")


def lone_choices(bench: Bench) -> None:
    print_header("One item for each user", "By popularity", "No features", "Noise", "Good features")
    log, vectors = synthetic(bench, users=20_000, items=2000, interactions=60_000)
    shop = Shop(bench, log, vectors, has_times=False)
    is_first = ~log.duplicated("user_id")
    shop.train = log[is_first].drop(columns="time")
    shop.set_test(log[~is_first])
    results = [shop.by_popularity(), shop.measure(shop.fit(Inputs()))]
    for shop.vectors in (np.random.default_rng(1).standard_normal(vectors.shape, dtype=np.float32), vectors):
        results.append(shop.measure(shop.fit(shop.content("all", shop.sold()))))
    print_row("Recall@20", *(f"{result.recall:.4f}" for result in results))


def main() -> None:
    parts = {"unsold": unsold, "young": young, "launches": launches, "features": features, "lone_choices": lone_choices}
    run_parts(__doc__, parts)


if __name__ == "__main__":
    main()
