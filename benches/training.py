#!/usr/bin/env python3
"""Times training, neighbour search and reading beside their references, on all cores.

It needs numpy, scipy, pandas, faiss-cpu and torch==2.11.0. A whole run of the paper's script takes hours, so it is
estimated as its second epoch times the epochs of a whole run.
"""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from statistics import median

import faiss
import numpy as np
import pandas as pd
from common import MODALITIES, Bench, Line, json_lines, paper_weights, parser, print_header, print_row, shop_data

BASELINE_EPOCHS = {"baby": 58, "beauty": 80, "sports": 122}
SPORTS_SETTINGS = ["--keep", "5", "--alpha", "1.3", "--lr", "0.001", "--decay", "0.001"]


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def epoch_seconds(lines: list[Line]) -> float:
    return float(median(np.diff([line["seconds"] for line in lines if "epoch" in line])))


class Training(Bench):
    def reference_epoch(self, script: str, name: str, *more: str) -> float:
        weights = {"text": 0.9, MODALITIES[name]: 0.1}
        features = [f"{modality}={path}:{weights[modality]}" for modality, path in self.features(name).items()]
        command = [sys.executable, self.args.baseline / script, self.args.data / name, "--features", *features, *more]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as running:
            ends = (float(json.loads(line)["seconds"]) for line in running.stdout or [])
            first = next(ends)
            # Starting up is a few seconds, which is nothing beside an epoch of minutes.
            epoch = first if first > 120 else next(ends) - first
            running.kill()
        return epoch

    def whole_runs(self) -> None:
        print_header("Set", "`train_tmlp.py`: epoch, whole run", "tmlp: whole run", "Times faster")
        for name in self.args.sets:
            epoch = self.reference_epoch("train_tmlp.py", name, *([] if name == "baby" else SPORTS_SETTINGS))
            ours, theirs = seconds(partial(self.train, self.data(name), {})), epoch * BASELINE_EPOCHS[name]
            print_row(name, f"{epoch:.0f} s, {theirs:.0f} s", f"{ours:.1f} s", f"{theirs / ours:.0f}")
            if name == "baby":
                paper = epoch_seconds(
                    self.train(self.data(name), paper_weights(name) | {"preset": "paper", "epochs": 2})
                )
                print_row(
                    "baby, an epoch of `preset=paper`", f"{epoch:.0f} s", f"{paper:.1f} s", f"{epoch / paper:.1f}"
                )

    def epochs(self) -> None:
        print_header("An epoch, with validation", "PyTorch", "tmlp", "Times faster")
        same_size: dict[str, object] = {"hidden": 256, "negatives": 1024}
        runs: list[tuple[str, str, dict[str, dict[str, object]]]] = [
            (
                "train_default.py",
                "beauty",
                {"": {}, ", at the script's sizes": same_size, ", `backend=torch`": {"backend": "torch"}},
            ),
            ("train_default.py", "baby", {"": {}}),
            ("train_layergcn.py", "baby", {"": {"model": "layergcn"}}),
        ]
        for script, name, variants in runs:
            theirs = self.reference_epoch(script, name)
            for label, options in variants.items():
                ours = epoch_seconds(self.train(self.data(name), options | {"epochs": 3, "evidence": "false"}))
                print_row(f"`{script}` on {name}{label}", f"{theirs:.1f} s", f"{ours:.2f} s", f"{theirs / ours:.1f}")

    def neighbors(self) -> None:
        np.save(self.path("wide.npy"), np.random.default_rng(1).standard_normal((100_000, 768), dtype=np.float32))
        print_header("Ten exact neighbours", "FAISS flat", "`tmlp_prune`, pruning too", "Times faster")
        for label, path in {
            "Beauty's text": self.features("beauty")["text"],
            "100k x 768, isotropic": self.path("wide.npy"),
        }.items():
            vectors = np.load(path).astype(np.float32)
            faiss.normalize_L2(vectors)
            index = faiss.IndexFlatIP(vectors.shape[1])
            index.add(vectors)
            # FAISS's time is linear in the queries, so an eighth of the large set stands for all.
            queries, rounds = vectors[:12_500], 3 if len(vectors) < 50_000 else 1
            theirs = (
                min(seconds(partial(index.search, queries, 10)) for _ in range(rounds)) * len(vectors) / len(queries)
            )
            ours = json_lines(self.program("prune", "tmlp"), path, rounds)[0]["seconds"]
            print_row(label, f"{theirs:.2f} s", f"{ours:.2f} s", f"{theirs / ours:.1f}")

    def scale(self) -> None:
        print_header("Users, items, interactions", "Epoch", "Whole run", "Peak memory", "Recall@20", "By popularity")
        small, heavy = self.shop(50_000, 20_000, 500_000), self.path("heavy.tsv")
        heavy.write_text("user_id\titem_id\n" + "".join(f"heavy\t{item}\n" for item in range(50_000)))
        runs: dict[str, list[object]] = {
            "50k, 20k, 500k": shop_data(small),
            "the same, and a user with 50,000 items": [*shop_data(small), "--interactions", heavy],
            "500k, 200k, 5M": shop_data(self.shop(500_000, 200_000, 5_000_000)),
        }
        # Writing the shops out would otherwise go on during the first run.
        os.sync()
        for label, data in runs.items():
            command = [
                self.args.tmlp,
                "train",
                *data,
                "--set",
                "epochs=3",
                "--set",
                "refit=1",
                "--out",
                self.path("scale.tmlp"),
                "--json",
            ]
            with subprocess.Popen(
                list(map(str, command)), stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
            ) as running:
                lines = [json.loads(line) for line in running.stdout or []]
                peak = os.wait4(running.pid, 0)[2].ru_maxrss * 1024 / 1e9
            recalls = (f"{lines[-1][key]:.4f}" for key in ("final_valid_recall@20", "popularity_validation_recall@20"))
            print_row(
                label, f"{epoch_seconds(lines):.1f} s", f"{lines[-1]['seconds']:.0f} s", f"{peak:.2f} GB", *recalls
            )

    def reading(self) -> None:
        rows, random, table = 10_000_000, np.random.default_rng(1), self.path("rows.csv")
        if not table.exists():
            ranges = {"user_id": (0, 1_000_000), "item_id": (0, 200_000), "timestamp": (1_600_000_000, 1_700_000_000)}
            columns = {name: random.integers(*ends, rows).tolist() for name, ends in ranges.items()}
            table.write_text(",".join(columns) + "\n" + "".join(map("u{},B{:09},{}\n".format, *columns.values())))
        # A missing validation file stops the command just after the interactions are read.
        command = [
            self.args.tmlp,
            "train",
            "--interactions",
            table,
            "--valid",
            self.path("absent"),
            "--out",
            self.path("none"),
        ]
        ours = min(seconds(partial(subprocess.run, command, capture_output=True)) for _ in range(3))
        print_header("10M shuffled rows of CSV with text ids", "Million rows a second")
        print_row("tmlp, to numbered pairs", f"{rows / ours / 1e6:.1f}")
        as_categories = partial(pd.read_csv, table, dtype={"user_id": "category", "item_id": "category"})
        print_row("pandas, to categories", f"{rows / seconds(as_categories) / 1e6:.1f}")

    def pruning(self) -> None:
        folder, graph = self.args.data / "sports", self.path("graph.tsv")
        lists = [word for name in ("text", "image") for word in ("--neighbors", f"{name}={folder}/knn_{name}.npy")]
        published = pd.read_csv(folder / "pruned_k5_published.tsv", sep="\t").query("row != neighbor_row")
        print_header("`marginals`", "Share of the published Sports edges")
        for marginals in ("weighted", "count"):
            options = [
                f"--set={key}={value}"
                for key, value in (paper_weights("sports") | {"keep": 5, "marginals": marginals}).items()
            ]
            self.tmlp("prune", *lists, *options, "--out", graph)
            found = published.merge(
                pd.read_csv(graph, sep="\t"), left_on=["row", "neighbor_row"], right_on=["item_id", "neighbor_id"]
            )
            print_row(marginals, f"{len(found) / len(published):.2%}")


def main() -> None:
    arguments, parts = parser(__doc__), ["pruning", "whole_runs", "epochs", "neighbors", "scale", "reading"]
    arguments.add_argument("--only", nargs="+", default=parts, choices=parts)
    arguments.add_argument("--sets", nargs="+", default=list(BASELINE_EPOCHS), choices=BASELINE_EPOCHS)
    bench = Training(arguments.parse_args())
    for part in bench.args.only:
        getattr(bench, part)()


if __name__ == "__main__":
    main()
