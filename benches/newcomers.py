#!/usr/bin/env python3
"""How well new items and new users are served without retraining, and what a warm start saves.

A tenth of a set's items, or of its users, is held out of training. It needs numpy and pandas.
"""

import io
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
from common import Bench, parser, print_header, print_row


def recall(hits: pd.DataFrame, truth: pd.DataFrame) -> float:
    found = truth.merge(hits, how="left", on=["user_id", "item_id"])
    return float(found.score.notna().groupby(found.user_id).mean().mean())


class Newcomers(Bench):
    def load(self) -> None:
        folder = self.args.data / self.args.set
        self.parts = {
            part: pd.read_csv(folder / f"{part}.tsv", sep="\t", dtype=str) for part in ("train", "valid", "test")
        }
        self.ids, self.random = (
            pd.Series((folder / "items.txt").read_text().split()),
            np.random.default_rng(self.args.draw),
        )

    def table(self, name: str, rows: pd.DataFrame) -> Path:
        rows.to_csv(self.path(f"{name}.tsv"), sep="\t", index=False)
        return self.path(f"{name}.tsv")

    def content(self, name: str, chosen: pd.Series) -> list[object]:
        words: list[object] = ["--items", self.table(name, self.ids[chosen].to_frame("item_id"))]
        for modality, path in self.features(self.args.set).items():
            np.save(self.path(f"{name}-{modality}.npy"), np.load(path)[chosen.to_numpy()])
            words += ["--features", f"{modality}={self.path(f'{name}-{modality}.npy')}"]
        return words

    def train_on(self, parts: dict[str, pd.DataFrame], items: pd.Series, out: str) -> Path:
        files = ["--interactions", self.table("train", parts["train"]), "--valid", self.table("valid", parts["valid"])]
        self.train([*files, *self.content("known", items)], {}, out)
        return self.path(out)

    def top(self, model: Path, *more: object) -> pd.DataFrame:
        command = [self.args.tmlp, "topn", model, "-n", "20", *(more or ["--all-users"])]
        return pd.read_csv(
            io.BytesIO(subprocess.run(list(map(str, command)), capture_output=True, check=True).stdout),
            sep="\t",
            dtype=str,
        )

    def items(self) -> None:
        is_new = pd.Series(self.random.random(len(self.ids)) < 0.1)
        known = {part: rows[~rows.item_id.isin(self.ids[is_new])] for part, rows in self.parts.items()}
        model, grown = self.train_on(known, ~is_new, "before.tmlp"), self.path("grown.tmlp")
        self.tmlp("add-items", model, *self.content("new", is_new), "--out", grown)
        everything = pd.concat(self.parts.values())
        truth = everything[everything.item_id.isin(self.ids[is_new]) & everything.user_id.isin(known["train"].user_id)]
        before, after = self.top(model), self.top(grown)
        print_row(
            "New items, among themselves",
            f"{recall(self.top(grown, '--all-users', '--candidates', ','.join(self.ids[is_new])), truth):.4f}",
        )
        print_row("New items, among all", f"{recall(after, truth):.4f}")
        print_row(
            "The other items, before and after", *(f"{recall(hits, known['test']):.4f}" for hits in (before, after))
        )

    def users(self) -> None:
        everyone = self.parts["train"].user_id.drop_duplicates()
        new = everyone[self.random.random(len(everyone)) < 0.1]
        known = {part: rows[~rows.user_id.isin(new)] for part, rows in self.parts.items()}
        all_items = self.ids.notna()
        model = self.train_on(known, all_items, "before.tmlp")
        train, truth = (self.parts[part][self.parts[part].user_id.isin(new)] for part in ("train", "test"))
        histories = self.table("histories", train)
        print_row("New users, from their histories", f"{recall(self.top(model, '--histories', histories), truth):.4f}")
        print_row(
            "The same users, trained on",
            f"{recall(self.top(self.train_on(self.parts, all_items, 'all.tmlp')), truth):.4f}",
        )

    def warm_start(self) -> None:
        """Yesterday lacks 5% of the users, 2% of the items, and 5% of the other interactions."""
        train, is_new = self.parts["train"], pd.Series(self.random.random(len(self.ids)) < 0.02)
        absent = train.user_id.drop_duplicates().sample(frac=0.05, random_state=1)
        earlier = train[~train.user_id.isin(absent) & ~train.item_id.isin(self.ids[is_new])].sample(
            frac=0.95, random_state=1
        )
        self.train(
            ["--interactions", self.table("train", earlier), *self.content("known", ~is_new)], {}, "yesterday.tmlp"
        )
        today = ["--interactions", self.table("train", train), *self.content("known", self.ids.notna())]
        starts: dict[str, dict[str, object]] = {
            "A full retrain": {},
            "A warm start": {"warm_start": self.path("yesterday.tmlp")},
        }
        for label, options in starts.items():
            seconds = self.train(today, options, "today.tmlp")[-1]["seconds"]
            print_row(label, f"{recall(self.top(self.path('today.tmlp')), self.parts['test']):.4f}", f"{seconds:.1f} s")


def main() -> None:
    arguments, parts = parser(__doc__), ["items", "users", "warm_start"]
    arguments.add_argument("--only", nargs="+", default=parts, choices=parts)
    arguments.add_argument("--set", default="beauty", choices=["beauty", "lastfm"])
    arguments.add_argument("--draw", type=int, default=1, help="seeds the choice of what is held out")
    bench = Newcomers(arguments.parse_args())
    bench.load()
    print_header(bench.args.set, "Recall@20", "")
    for part in bench.args.only:
        getattr(bench, part)()


if __name__ == "__main__":
    main()
