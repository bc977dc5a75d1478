#!/usr/bin/env python3
"""Test Recall@20 and NDCG@20 of `tmlp train` with no options, beside peers that are tuned on validation.

It needs numpy, scipy, pandas and implicit.
"""

from dataclasses import replace
from statistics import mean

import numpy as np
import pandas as pd
from command import Inputs, Line, Options
from common import SECOND_MODALITY, Bench, paper_weights, parser
from peers import als, ease, evaluate_best, read_splits
from tables import mean_and_spread, print_header, print_row

SETS = ["baby", "sports", "beauty", "lastfm", "grocery"]
SEEDS = [1, 2, 3]
# As wide as the sets' text features.
NOISE_WIDTH = 384


def format_metrics(summaries: list[Line]) -> str:
    recall = mean_and_spread([summary["test_recall@20"] for summary in summaries])
    ndcg = mean_and_spread([summary["test_ndcg@20"] for summary in summaries])
    return f"{recall} / {ndcg}"


def metrics_of_one_run(bench: Bench, inputs: Inputs, options: Options) -> str:
    summary = bench.train(inputs, options)[-1]
    return format_metrics([summary])


def with_noise(bench: Bench, inputs: Inputs) -> Inputs:
    """The same interactions, with random features for the items of the training file."""
    interactions = pd.read_csv(inputs.interactions[0], sep="\t", dtype=str)
    item_ids = interactions.item_id.drop_duplicates()
    items = bench.scratch("noise.txt")
    item_ids.to_csv(items, index=False)

    noise = bench.scratch("noise.npy")
    generator = np.random.default_rng(1)
    np.save(noise, generator.standard_normal((len(item_ids), NOISE_WIDTH), dtype=np.float32))
    return replace(inputs, items=items, features={"noise": noise})


def defaults(bench: Bench, sets: list[str]) -> None:
    print_header("Set", "No options, three seeds", "A run")
    for name in sets:
        inputs = bench.inputs(name)
        summaries = [bench.train(inputs, {"seed": seed})[-1] for seed in SEEDS]
        seconds = mean(summary["seconds"] for summary in summaries)
        print_row(name, format_metrics(summaries), f"{seconds:.0f} s")


def variants(bench: Bench, sets: list[str]) -> None:
    print_header("Set", "With the paper's weights", "Without features", "With noise as the only modality")
    for name in sets:
        weighted = ""
        if name in SECOND_MODALITY:
            weighted = metrics_of_one_run(bench, bench.inputs(name), paper_weights(name))
        interactions_only = replace(bench.inputs(name, modalities=[]), items=None)
        featureless = metrics_of_one_run(bench, interactions_only, {})
        noisy = metrics_of_one_run(bench, with_noise(bench, interactions_only), {})
        print_row(name, weighted, featureless, noisy)


def peers(bench: Bench, sets: list[str]) -> None:
    print_header("Set", "implicit ALS", "EASE")
    for name in sets:
        splits = read_splits(bench.data / name)
        cells = []
        for peer in (als, ease):
            metrics = evaluate_best(peer(splits.train), splits)
            cells.append(f"{metrics.recall:.4f} / {metrics.ndcg:.4f}")
        print_row(name, *cells)


def main() -> None:
    parts = {"defaults": defaults, "variants": variants, "peers": peers}
    arguments = parser(__doc__)
    arguments.add_argument("--only", nargs="+", default=list(parts), choices=parts)
    arguments.add_argument("--sets", nargs="+", default=SETS, choices=SETS)
    args = arguments.parse_intermixed_args()
    bench = Bench(args)
    for part in args.only:
        parts[part](bench, args.sets)


if __name__ == "__main__":
    main()
