#!/usr/bin/env python3
"""How well new items and new users are served without retraining, and what a warm start saves.

A tenth of a set's items, or of its users, is held out of training. It needs numpy and pandas.
"""

import io
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from command import Inputs, Options, run
from common import Bench, parser
from tables import print_header, print_row

# The tables `train`, `valid` and `test`, by name.
Parts = dict[str, pd.DataFrame]

HELD_OUT_SHARE = 0.1
# For the warm start: the shares of today's items and users that yesterday lacks, and of the other rows that it has.
NEW_ITEM_SHARE = 0.02
NEW_USER_SHARE = 0.05
OLD_INTERACTION_SHARE = 0.95


def format_recall(hits: pd.DataFrame, truth: pd.DataFrame) -> str:
    """The share of a user's pairs in `truth` that are among the hits, averaged over the users."""
    joined = truth.merge(hits, how="left", on=["user_id", "item_id"])
    is_found = joined.score.notna()
    recall = is_found.groupby(joined.user_id).mean().mean()
    return f"{recall:.4f}"


def without(parts: Parts, column: str, ids: pd.Series) -> Parts:
    return {name: rows[~rows[column].isin(ids)] for name, rows in parts.items()}


class Newcomers:
    """One data set, and the experiments that hold some of it out."""

    def __init__(self, bench: Bench, name: str, seed: int) -> None:
        folder = bench.data / name
        self.bench = bench
        self.features = bench.features(name)
        self.item_ids = pd.Series((folder / "items.txt").read_text().split())
        self.generator = np.random.default_rng(seed)
        self.parts: Parts = {}
        for part in ("train", "valid", "test"):
            self.parts[part] = pd.read_csv(folder / f"{part}.tsv", sep="\t", dtype=str)

    def draw(self, ids: pd.Series, share: float) -> pd.Series:
        return ids[self.generator.random(len(ids)) < share]

    def other_items(self, item_ids: pd.Series) -> pd.Series:
        return self.item_ids[~self.item_ids.isin(item_ids)]

    def write_table(self, name: str, rows: pd.DataFrame) -> Path:
        path = self.bench.scratch(f"{name}.tsv")
        rows.to_csv(path, sep="\t", index=False)
        return path

    def write_content(self, name: str, item_ids: pd.Series) -> Inputs:
        """The ids and features of a selection from `self.item_ids`, whose index gives the rows of the features."""
        features = {}
        for modality, source in self.features.items():
            features[modality] = self.bench.scratch(f"{name}-{modality}.npy")
            np.save(features[modality], np.load(source)[item_ids.index])
        items = self.write_table(name, item_ids.to_frame("item_id"))
        return Inputs(items=items, features=features)

    def write_inputs(self, train: pd.DataFrame, item_ids: pd.Series) -> Inputs:
        content = self.write_content("known", item_ids)
        return replace(content, interactions=[self.write_table("train", train)])

    def train(self, name: str, parts: Parts, item_ids: pd.Series) -> Path:
        inputs = self.write_inputs(parts["train"], item_ids)
        valid = self.write_table("valid", parts["valid"])
        model = self.bench.scratch(f"{name}.tmlp")
        self.bench.train(replace(inputs, valid=valid), {}, model)
        return model

    def recommend(self, model: Path, *query: object) -> pd.DataFrame:
        output = run(self.bench.command, "topn", model, "-n", 20, *query)
        return pd.read_csv(io.StringIO(output), sep="\t", dtype=str)

    def items(self) -> None:
        new_items = self.draw(self.item_ids, HELD_OUT_SHARE)
        known = without(self.parts, "item_id", new_items)
        model = self.train("before", known, self.other_items(new_items))
        grown = self.bench.scratch("grown.tmlp")
        self.bench.tmlp("add-items", model, *self.write_content("new", new_items).words(), "--out", grown)

        # No interaction with a new item was trained on, so those of all three parts can be asked for.
        everything = pd.concat(self.parts.values())
        has_new_item = everything.item_id.isin(new_items)
        has_known_user = everything.user_id.isin(known["train"].user_id)
        truth = everything[has_new_item & has_known_user]

        before = self.recommend(model, "--all-users")
        after = self.recommend(grown, "--all-users")
        among_new = self.recommend(grown, "--all-users", "--candidates", ",".join(new_items))
        print_row("New items, among themselves", format_recall(among_new, truth))
        print_row("New items, among all", format_recall(after, truth))
        print_row(
            "The other items, before and after",
            format_recall(before, known["test"]),
            format_recall(after, known["test"]),
        )

    def users(self) -> None:
        train = self.parts["train"]
        test = self.parts["test"]
        new_users = self.draw(train.user_id.drop_duplicates(), HELD_OUT_SHARE)
        truth = test[test.user_id.isin(new_users)]

        model = self.train("before", without(self.parts, "user_id", new_users), self.item_ids)
        histories = self.write_table("histories", train[train.user_id.isin(new_users)])
        from_histories = self.recommend(model, "--histories", histories)
        print_row("New users, from their histories", format_recall(from_histories, truth))

        full_model = self.train("all", self.parts, self.item_ids)
        trained_on = self.recommend(full_model, "--all-users")
        print_row("The same users, trained on", format_recall(trained_on, truth))

    def train_yesterday(self) -> Path:
        train = self.parts["train"]
        new_items = self.draw(self.item_ids, NEW_ITEM_SHARE)
        new_users = train.user_id.drop_duplicates().sample(frac=NEW_USER_SHARE, random_state=1)
        is_new = train.user_id.isin(new_users) | train.item_id.isin(new_items)
        earlier = train[~is_new].sample(frac=OLD_INTERACTION_SHARE, random_state=1)
        model = self.bench.scratch("yesterday.tmlp")
        self.bench.train(self.write_inputs(earlier, self.other_items(new_items)), {}, model)
        return model

    def warm_start(self) -> None:
        yesterday = self.train_yesterday()
        inputs = self.write_inputs(self.parts["train"], self.item_ids)
        today = self.bench.scratch("today.tmlp")
        starts: dict[str, Options] = {"A full retrain": {}, "A warm start": {"warm_start": yesterday}}
        for label, options in starts.items():
            summary = self.bench.train(inputs, options, today)[-1]
            hits = self.recommend(today, "--all-users")
            print_row(label, format_recall(hits, self.parts["test"]), f"{summary['seconds']:.1f} s")


def main() -> None:
    parts = {"items": Newcomers.items, "users": Newcomers.users, "warm_start": Newcomers.warm_start}
    arguments = parser(__doc__)
    arguments.add_argument("--only", nargs="+", default=list(parts), choices=parts)
    arguments.add_argument("--set", default="beauty", choices=["beauty", "lastfm"])
    arguments.add_argument("--draw", type=int, default=1, help="seeds the choice of what is held out")
    args = arguments.parse_intermixed_args()
    newcomers = Newcomers(Bench(args), args.set, seed=args.draw)
    print_header(args.set, "Recall@20", "")
    for part in args.only:
        parts[part](newcomers)


if __name__ == "__main__":
    main()
