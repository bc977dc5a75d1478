#!/usr/bin/env python3
"""How much of a fresh training's recall an updated model keeps, and what updates cost.

It needs what tomorrow.py needs. The large model takes ten minutes and 14 GB to train, once.
"""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd
from command import Inputs, json_lines
from common import Bench, Provenance, run_parts
from peers import Metrics
from tables import print_header, print_row
from tomorrow import DAY, Cut, Measurement, days_of_each_week, latest_share, pooled

# The stream has the latest rows of a synthetic log, and the model has learned the others.
SHOPS = {
    "small": {"users": 50_000, "items": 20_000, "interactions": 700_000},
    "large": {"users": 1_050_000, "items": 1_500_000, "interactions": 7_500_000},
}
STREAM_ROWS = {"small": 200_000, "large": 1_100_000}


def measure(bench: Bench, model: Path, future: Path) -> Measurement:
    figures = bench.tmlp("eval", model, "--test", future)[-1]
    return Measurement(Metrics(figures["test_recall@20"], figures["test_ndcg@20"]), figures["users"])


def stale_updated_and_fresh(bench: Bench, cut: Cut, days: int) -> Iterator[Measurement]:
    is_old = cut.past.timestamp < cut.future.timestamp.min() - days * DAY
    tables = {"old": cut.past[is_old], "since": cut.past[~is_old], "past": cut.past, "future": cut.future}
    files = {name: bench.scratch(f"{name}.tsv") for name in tables}
    for name, table in tables.items():
        table.to_csv(files[name], sep="\t", index=False)
    model = bench.scratch("updated.tmlp")

    bench.train(Inputs(interactions=[files["old"]]), {}, model)
    yield measure(bench, model, files["future"])
    bench.tmlp("update", model, "--interactions", files["since"], "--out", model)
    yield measure(bench, model, files["future"])
    bench.train(Inputs(interactions=[files["past"]]), {}, model)
    yield measure(bench, model, files["future"])


def freshness(bench: Bench) -> None:
    print_header("Recall@20", "The old model", "Updated", "A fresh training", "Share kept")
    cases = [("deskdrop", days_of_each_week, 7), ("retail", latest_share, 1), ("retail", latest_share, 7)]
    for name, cuts_of, days in cases:
        log = pd.read_csv(bench.data / name / "log.tsv.gz", sep="\t", dtype={"user_id": str, "item_id": str})
        by_cut = [list(stale_updated_and_fresh(bench, cut, days)) for cut in cuts_of(log)]
        stale, updated, fresh = (pooled(list(column)).metrics.recall for column in zip(*by_cut, strict=True))
        print_row(
            f"{name}, {days} days old", f"{stale:.4f}", f"{updated:.4f}", f"{fresh:.4f}", f"{updated / fresh:.1%}"
        )


def model_and_stream(bench: Bench, size: str) -> Path:
    """A folder with a `model` and its `stream`. One epoch is enough to time by."""

    def fill(folder: Path) -> None:
        log = pd.read_csv(bench.shop(**SHOPS[size]).interactions[0], sep="\t").sort_values("time", kind="stable")
        log.iloc[: -STREAM_ROWS[size]].to_csv(folder / "past.tsv", sep="\t", index=False)
        log.iloc[-STREAM_ROWS[size] :].to_csv(folder / "stream", sep=" ", index=False, header=False)
        bench.train(Inputs(interactions=[folder / "past.tsv"]), {"epochs": 1, "refit": 1}, folder / "model")

    provenance = Provenance(code=[bench.command], arguments=[SHOPS[size], STREAM_ROWS[size]])
    return bench.cached(f"stream-{size}", provenance, fill)


def speed(bench: Bench) -> None:
    print_header(
        "Users, items", "1,000 events: at first, at last, worst", "A small update", "A query: before, after", "Memory"
    )
    program = bench.compile("update", "tmlp_serve")
    for size in SHOPS:
        folder = model_and_stream(bench, size)
        found = json_lines(program, folder / "model", folder / "stream")[0]
        before, after = found["query_before_us"], found["query_after_us"]
        print_row(
            f"{found['users']:,}, {found['items']:,}",
            f"{found['first_ms']:.1f}, {found['last_ms']:.1f}, {found['worst_ms']:.1f} ms",
            f"{found['small_ms']:.1f} ms",
            f"{before:.0f}, {after:.0f} µs ({after / before:.2f}x)",
            f"{1e6 * found['grown_mb'] / found['events']:.0f} bytes an event",
        )


def main() -> None:
    parts = {"freshness": freshness, "speed": speed}
    run_parts(__doc__, parts)


if __name__ == "__main__":
    main()
