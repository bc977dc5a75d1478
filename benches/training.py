#!/usr/bin/env python3
"""Times training, neighbour search and reading beside their references, on all cores.

It needs numpy, scipy, pandas and faiss-cpu, and the PyTorch references need torch==2.11.0. A whole run of the paper's
script takes hours, so it is estimated as its second epoch times the epochs of a whole run.
"""

import errno
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import median
from typing import NamedTuple

import faiss
import numpy as np
import pandas as pd
from command import CommandError, Inputs, Line, Options, Words, as_strings, json_lines, option_words, run
from common import Bench, Provenance, paper_weights, parser
from tables import print_header, print_row

# The epochs of the recorded whole runs of train_tmlp.py.
REFERENCE_EPOCHS = {"baby": 58, "beauty": 80, "sports": 122}
# That script's defaults are the TMLP authors' settings for Baby. The other sets get their settings for Sports.
SPORTS_SETTINGS = ["--keep", "5", "--alpha", "1.3", "--lr", "0.001", "--decay", "0.001"]
# A reference's first epoch includes a few seconds of starting up, which is nothing beside an epoch this long.
LONG_EPOCH_SECONDS = 120

NO_BASELINE = "skipped: no BASELINE"
NO_LIBTORCH = "skipped: the command has no libtorch; build it with `make TORCH=1`"
# The command's exit status for a fault in its arguments or its input.
BAD_INPUT_STATUS = 2

# A short job is timed as the best of this many.
ROUNDS = 3
# The neighbours that tmlp finds for an item by default.
NEIGHBOR_COUNT = 10
# With this many vectors, one search is long enough to time.
MANY_VECTORS = 50_000
# FAISS's time is linear in the queries, so an eighth of the large set stands for all.
MAX_FAISS_QUERIES = 12_500

HEAVY_USER_ITEMS = 50_000
CSV_ROWS = 10_000_000


class EpochComparison(NamedTuple):
    script: str
    data_set: str
    # tmlp's options for each row, by what the row's label ends with.
    variants: dict[str, Options]


EPOCH_COMPARISONS = [
    EpochComparison(
        "train_default.py",
        "beauty",
        {
            "": {},
            ", at the script's sizes": {"hidden": 256, "negatives": 1024},
            ", `backend=torch`": {"backend": "torch"},
        },
    ),
    EpochComparison("train_default.py", "baby", {"": {}}),
    EpochComparison("train_layergcn.py", "baby", {"": {"model": "layergcn"}}),
]


class MeasuredRun(NamedTuple):
    lines: list[Line]
    peak_bytes: int


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def best_seconds(work: Callable[[], object], rounds: int) -> float:
    return min(seconds(work) for _ in range(rounds))


def epoch_seconds(lines: list[Line]) -> float:
    """The median time between the ends of tmlp's epochs, which leaves out the first and what precedes it."""
    ends = [line["seconds"] for line in lines if "epoch" in line]
    return float(median(np.diff(ends)))


def first_steady_epoch(output: Iterable[str]) -> float | None:
    """An epoch's seconds from a reference's lines, or None if they end too soon."""
    first_end = None
    for line in output:
        end = float(json.loads(line)["seconds"])
        if first_end is not None:
            return end - first_end
        if end > LONG_EPOCH_SECONDS:
            return end
        first_end = end
    return None


def reference_epoch(bench: Bench, script: str, name: str, settings: Words = ()) -> float | None:
    """The seconds of an epoch of a PyTorch reference, or None without the references."""
    if bench.baseline is None:
        return None
    weights = paper_weights(name)
    features = []
    for modality, path in bench.features(name).items():
        weight = weights[f"weight.{modality}"]
        features.append(f"{modality}={path}:{weight}")
    command = [sys.executable, bench.baseline / script, bench.data / name, "--features", *features, *settings]

    with subprocess.Popen(as_strings(command), stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout is not None
        try:
            epoch = first_steady_epoch(process.stdout)
            if epoch is None:
                raise CommandError(command, process.wait(), "its errors are above", "ended before an epoch was timed")
        finally:
            process.kill()
    return epoch


def print_comparison(label: str, reference: float | None, ours: float, *, decimals: int) -> None:
    """A row of the seconds of both sides, and their ratio. The reference's have one decimal fewer than tmlp's."""
    our_cell = f"{ours:.{decimals}f} s"
    if reference is None:
        print_row(label, NO_BASELINE, our_cell, "")
    else:
        print_row(label, f"{reference:.{decimals - 1}f} s", our_cell, f"{reference / ours:.1f}")


def whole_runs(bench: Bench, sets: list[str]) -> None:
    print_header("Set", "`train_tmlp.py`: epoch, whole run", "tmlp: whole run", "Times faster")
    for name in sets:
        settings = [] if name == "baby" else SPORTS_SETTINGS
        epoch = reference_epoch(bench, "train_tmlp.py", name, settings)
        inputs = bench.inputs(name)
        ours = seconds(partial(bench.train, inputs, {}))
        if epoch is None:
            print_row(name, NO_BASELINE, f"{ours:.1f} s", "")
        else:
            whole_run = epoch * REFERENCE_EPOCHS[name]
            print_row(name, f"{epoch:.0f} s, {whole_run:.0f} s", f"{ours:.1f} s", f"{whole_run / ours:.0f}")

        if name == "baby":
            lines = bench.train(inputs, paper_weights(name) | {"preset": "paper", "epochs": 2})
            print_comparison("baby, an epoch of `preset=paper`", epoch, epoch_seconds(lines), decimals=1)


def epochs(bench: Bench) -> None:
    print_header("An epoch, with validation", "PyTorch", "tmlp", "Times faster")
    for script, name, variants in EPOCH_COMPARISONS:
        reference = reference_epoch(bench, script, name)
        for suffix, options in variants.items():
            label = f"`{script}` on {name}{suffix}"
            try:
                lines = bench.train(bench.inputs(name), options | {"epochs": 3, "evidence": "false"})
            except CommandError as error:
                if "has no libtorch" not in error.stderr:
                    raise
                print_row(label, "", NO_LIBTORCH, "")
                continue
            print_comparison(label, reference, epoch_seconds(lines), decimals=2)


def compare_neighbor_search(label: str, features: Path, program: Path) -> None:
    vectors = np.load(features).astype(np.float32)
    faiss.normalize_L2(vectors)
    index = faiss.IndexFlatIP(vectors.shape[1])
    index.add(vectors)

    rounds = ROUNDS if len(vectors) < MANY_VECTORS else 1
    queries = vectors[:MAX_FAISS_QUERIES]
    sample_seconds = best_seconds(partial(index.search, queries, NEIGHBOR_COUNT), rounds)
    theirs = sample_seconds * len(vectors) / len(queries)
    ours = json_lines(program, features, rounds)[0]["seconds"]
    print_row(label, f"{theirs:.2f} s", f"{ours:.2f} s", f"{theirs / ours:.1f}")


def neighbors(bench: Bench) -> None:
    program = bench.compile("prune", "tmlp")
    isotropic = bench.scratch("wide.npy")
    np.save(isotropic, np.random.default_rng(1).standard_normal((100_000, 768), dtype=np.float32))
    print_header("Ten exact neighbours", "FAISS flat", "`tmlp_prune`, pruning too", "Times faster")
    compare_neighbor_search("Beauty's text", bench.features("beauty")["text"], program)
    compare_neighbor_search("100k x 768, isotropic", isotropic, program)


def cells(bench: Bench) -> None:
    """The default search of a large catalog, beside the exact one."""
    print_header("`tmlp prune` on 200k items", "Exact", "By cells", "Neighbours found")
    shop = bench.shop(users=500_000, items=200_000, interactions=5_000_000)
    graph = bench.scratch("cells.tsv")
    for modality, features in shop.features.items():
        times = []
        edges = []
        searches: list[Options] = [{"neighbor_recall": 1}, {}]
        for search in searches:
            words = [*Inputs(features={modality: features}).words(), *option_words({**search, "pruning": "none"})]
            times.append(bench.tmlp("prune", *words, "--out", graph)[-1]["seconds"])
            edges.append(pd.read_csv(graph, sep="\t", usecols=["item_id", "neighbor_id"]))
        exact, found = edges
        print_row(modality, *(f"{taken:.1f} s" for taken in times), f"{len(exact.merge(found)) / len(exact):.1%}")


def forget_own_peak_memory() -> None:
    """Linux starts a child's peak at its parent's, so the large arrays of an earlier part would count as tmlp's."""
    reset_peak_resident_size = "5"
    Path("/proc/self/clear_refs").write_text(reset_peak_resident_size)


def run_measuring_memory(command: Words) -> MeasuredRun:
    """Runs a program, which must succeed."""
    forget_own_peak_memory()
    # Its errors go to a file, since a second pipe could fill up while the first is read.
    with tempfile.TemporaryFile("w+") as errors:
        with subprocess.Popen(as_strings(command), stdout=subprocess.PIPE, stderr=errors, text=True) as process:
            assert process.stdout is not None
            output = process.stdout.read()
            # Unlike Popen's own wait, this gives the resources that the process used.
            _, wait_status, usage = os.wait4(process.pid, 0)
            process.returncode = os.waitstatus_to_exitcode(wait_status)
        if process.returncode != 0:
            errors.seek(0)
            raise CommandError(command, process.returncode, errors.read())
    lines = [json.loads(line) for line in output.splitlines()]
    return MeasuredRun(lines, peak_bytes=usage.ru_maxrss * 1024)


def scale(bench: Bench) -> None:
    print_header("Users, items, interactions", "Epoch", "Whole run", "Peak memory", "Recall@20", "By popularity")
    small = bench.shop(users=50_000, items=20_000, interactions=500_000)
    large = bench.shop(users=500_000, items=200_000, interactions=5_000_000)
    heavy_user = bench.scratch("heavy.tsv")
    heavy_rows = "".join(f"heavy\t{item}\n" for item in range(HEAVY_USER_ITEMS))
    heavy_user.write_text("user_id\titem_id\n" + heavy_rows)
    shops = {
        "50k, 20k, 500k": small,
        "the same, and a user with 50,000 items": replace(small, interactions=[*small.interactions, heavy_user]),
        "500k, 200k, 5M": large,
    }
    # Writing the shops out would otherwise go on during the first run.
    os.sync()

    options = option_words({"epochs": 3, "refit": 1})
    model = bench.scratch("scale.tmlp")
    for label, inputs in shops.items():
        measured = run_measuring_memory([bench.command, "train", *inputs.words(), *options, "--out", model, "--json"])
        summary = measured.lines[-1]
        print_row(
            label,
            f"{epoch_seconds(measured.lines):.1f} s",
            f"{summary['seconds']:.0f} s",
            f"{measured.peak_bytes / 1e9:.2f} GB",
            f"{summary['final_valid_recall@20']:.4f}",
            f"{summary['popularity_validation_recall@20']:.4f}",
        )


def write_shuffled_rows(folder: Path) -> None:
    generator = np.random.default_rng(1)
    users = generator.integers(0, 1_000_000, CSV_ROWS).tolist()
    items = generator.integers(0, 200_000, CSV_ROWS).tolist()
    timestamps = generator.integers(1_600_000_000, 1_700_000_000, CSV_ROWS).tolist()
    with (folder / "rows.csv").open("w") as table:
        table.write("user_id,item_id,timestamp\n")
        for user, item, timestamp in zip(users, items, timestamps, strict=True):
            table.write(f"u{user},B{item:09},{timestamp}\n")


def train_until_error(bench: Bench, inputs: Inputs, expected_error: str) -> None:
    """Runs a training that must stop at its input, and for this reason."""
    command = [bench.command, "train", *inputs.words(), "--out", bench.scratch("unused.tmlp")]
    problem = f"should have stopped with {expected_error!r}"
    try:
        run(*command)
    except CommandError as error:
        if error.status == BAD_INPUT_STATUS and expected_error in error.stderr:
            return
        raise CommandError(command, error.status, error.stderr, problem) from None
    raise CommandError(command, 0, "", problem)


def reading(bench: Bench) -> None:
    table = bench.cached("rows", Provenance(code=[Path(__file__)]), write_shuffled_rows) / "rows.csv"

    # No command only reads, but a missing validation file stops a training just after the interactions are read.
    # That they do come first is shown by a malformed table, which the command must blame instead.
    absent = bench.scratch("absent")
    malformed = bench.scratch("malformed.csv")
    malformed.write_text("user_id,item_id\nu1,B1\nu2\n")
    train_until_error(bench, Inputs(interactions=[malformed], valid=absent), expected_error=f"{malformed}:")

    inputs = Inputs(interactions=[table], valid=absent)
    no_such_file = f"{absent}: {os.strerror(errno.ENOENT)}"
    ours = best_seconds(partial(train_until_error, bench, inputs, no_such_file), ROUNDS)
    print_header("10M shuffled rows of CSV with text ids", "Million rows a second")
    print_row("tmlp, to numbered pairs", f"{CSV_ROWS / ours / 1e6:.1f}")

    theirs = seconds(partial(pd.read_csv, table, dtype={"user_id": "category", "item_id": "category"}))
    print_row("pandas, to categories", f"{CSV_ROWS / theirs / 1e6:.1f}")


def pruning(bench: Bench) -> None:
    folder = bench.data / "sports"
    published = pd.read_csv(folder / "pruned_k5_published.tsv", sep="\t")
    published_edges = published[published.row != published.neighbor_row]
    # Without `items`, the ids are row numbers, as they are in the published graph.
    inputs = Inputs(neighbors={"text": folder / "knn_text.npy", "image": folder / "knn_image.npy"})
    graph = bench.scratch("graph.tsv")

    print_header("`marginals`", "Share of the published Sports edges")
    for marginals in ("weighted", "count"):
        options = paper_weights("sports") | {"keep": 5, "marginals": marginals}
        bench.tmlp("prune", *inputs.words(), *option_words(options), "--out", graph)
        our_edges = pd.read_csv(graph, sep="\t")
        shared = published_edges.merge(our_edges, left_on=["row", "neighbor_row"], right_on=["item_id", "neighbor_id"])
        print_row(marginals, f"{len(shared) / len(published_edges):.2%}")


def main() -> None:
    part_names = ["pruning", "whole_runs", "epochs", "neighbors", "cells", "scale", "reading"]
    arguments = parser(__doc__)
    arguments.add_argument("--only", nargs="+", default=part_names, choices=part_names)
    arguments.add_argument(
        "--sets", nargs="+", default=list(REFERENCE_EPOCHS), choices=REFERENCE_EPOCHS, help="for whole_runs"
    )
    args = arguments.parse_intermixed_args()
    parts: dict[str, Callable[[Bench], None]] = {
        "pruning": pruning,
        "whole_runs": partial(whole_runs, sets=args.sets),
        "epochs": epochs,
        "neighbors": neighbors,
        "cells": cells,
        "scale": scale,
        "reading": reading,
    }
    bench = Bench(args)
    for part in args.only:
        parts[part](bench)


if __name__ == "__main__":
    main()
