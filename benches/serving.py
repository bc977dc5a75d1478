#!/usr/bin/env python3
"""Times queries through the C ABI beside FAISS IndexFlatIP on the same vectors: one thread, top 20.

Run `make` first. It needs numpy and faiss-cpu, and about 8 GB in the work folder for each build that it measures.
"""

import timeit
from pathlib import Path
from typing import NamedTuple

import faiss
import numpy as np
from command import Inputs, Line, Options, json_lines, option_words, run
from common import Bench, Provenance, parser
from tables import print_header, print_row

# These two are the same as in query.cpp.
TOP_N = 20
QUERY_COUNT = 1024

LIBRARY = "tmlp_serve"
MODEL_FILE = "model.tmlp"
# The `100k` and `isotropic` catalogs; `1M` is `100k` grown by `add-items`.
CATALOG_ITEMS = 100_000
GROWN_ITEMS = 1_000_000
# As wide as a trained model's vectors.
ISOTROPIC_WIDTH = 192
# What query.cpp adds to the largest model, under ids that it doesn't have.
ADDED_ITEMS = 100
FIRST_ADDED_ID = 2 * GROWN_ITEMS

# FAISS's time grows with the catalog, so these budgets of queries and rounds are divided by its size.
SINGLE_QUERY_BUDGET = 4_000_000
MIN_SINGLE_QUERIES = 16
SINGLE_ROUNDS = 5
BATCH_ROUND_BUDGET = 200_000
MIN_BATCH_ROUNDS = 2


class QueryTimes(NamedTuple):
    """Microseconds a query."""

    single: float
    batched: float


def save_unit_vectors(path: Path, count: int, seed: int) -> None:
    vectors = np.random.default_rng(seed).standard_normal((count, ISOTROPIC_WIDTH), dtype=np.float32)
    np.save(path, vectors / np.linalg.norm(vectors, axis=1, keepdims=True))


class Models:
    """Makes the models that are timed, unless the cache has them."""

    def __init__(self, bench: Bench, program: Path) -> None:
        self.bench = bench
        self.program = program

    def trained(self, name: str, inputs: Inputs, options: Options) -> Path:
        def fill(folder: Path) -> None:
            self.bench.train(inputs, options, folder / MODEL_FILE)

        provenance = Provenance(
            code=[self.bench.command, Path(__file__)],
            arguments=[*inputs.words(), *option_words(options)],
            files=inputs.files(),
        )
        return self.bench.cached(name, provenance, fill) / MODEL_FILE

    def beauty(self) -> Path:
        return self.trained("beauty", self.bench.inputs("beauty"), {})

    def synthetic_shop(self) -> Inputs:
        return self.bench.shop(users=100_000, items=CATALOG_ITEMS, interactions=1_500_000)

    def synthetic(self) -> Path:
        return self.trained("100k", self.synthetic_shop(), {"epochs": 8, "refit": 1})

    def new_shop(self) -> Inputs:
        """Its items are those that the grown model gains. Its interactions go unused."""
        return self.bench.shop(users=1, items=GROWN_ITEMS - CATALOG_ITEMS, interactions=1)

    def grown(self) -> Path:
        features = self.new_shop().features
        original = self.synthetic()

        def fill(folder: Path) -> None:
            ids = folder / "new.txt"
            np.savetxt(ids, np.arange(CATALOG_ITEMS, GROWN_ITEMS), "%d")
            # Added by their features, so many items would get such low biases that a query could skip them all.
            vectors = folder / "vectors.npy"
            self.bench.tmlp("embed", original, *Inputs(items=ids, features=features).words(), "--out", vectors)
            content = Inputs(items=ids, features={"vectors": vectors})
            self.bench.tmlp("add-items", original, *content.words(), "--out", folder / MODEL_FILE)
            vectors.unlink()

        provenance = Provenance(code=[self.bench.command, Path(__file__)], files=[original, *features.values()])
        return self.bench.cached("1M", provenance, fill) / MODEL_FILE

    def isotropic(self) -> Path:
        """Random directions, in which the index finds no structure to use."""

        def fill(folder: Path) -> None:
            items = folder / "items.npy"
            users = folder / "users.npy"
            save_unit_vectors(items, CATALOG_ITEMS, seed=0)
            save_unit_vectors(users, QUERY_COUNT, seed=1)
            run(self.program, "--import", items, users, folder / MODEL_FILE)

        library = self.bench.libraries / f"lib{LIBRARY}.so"
        provenance = Provenance(code=[self.program, library, Path(__file__)])
        return self.bench.cached("isotropic", provenance, fill) / MODEL_FILE

    def items_to_add(self) -> list[object]:
        """The arguments that make query.cpp time the adding of items."""
        features = self.bench.scratch("added.npy")
        source = np.load(self.new_shop().features["text"], mmap_mode="r")
        np.save(features, source[:ADDED_ITEMS])
        ids = self.bench.scratch("added.txt")
        np.savetxt(ids, FIRST_ADDED_ID + np.arange(ADDED_ITEMS), "%d")
        return [f"text={features}", ids]


def time_faiss(bench: Bench, model: Path) -> QueryTimes:
    item_file = bench.scratch("items.npy")
    user_file = bench.scratch("users.npy")
    bench.tmlp("embed", model, "--out", item_file)
    bench.tmlp("embed", model, "--users", "--out", user_file)
    items = np.load(item_file)
    users = np.load(user_file)

    index = faiss.IndexFlatIP(items.shape[1])
    index.add(items)
    faiss.omp_set_num_threads(1)
    # The same users as query.cpp asks for.
    queries = users[np.arange(QUERY_COUNT) * len(users) // QUERY_COUNT]
    single_queries = queries[: max(MIN_SINGLE_QUERIES, SINGLE_QUERY_BUDGET // len(items))]
    batch_rounds = MIN_BATCH_ROUNDS + BATCH_ROUND_BUDGET // len(items)

    def search_one_by_one() -> None:
        for query in single_queries:
            index.search(query[None], TOP_N)

    def search_in_a_batch() -> None:
        index.search(queries, TOP_N)

    single_seconds = min(timeit.repeat(search_one_by_one, number=1, repeat=SINGLE_ROUNDS))
    batch_seconds = min(timeit.repeat(search_in_a_batch, number=1, repeat=batch_rounds))
    return QueryTimes(single=1e6 * single_seconds / len(single_queries), batched=1e6 * batch_seconds / QUERY_COUNT)


def format_speedups(faiss_times: QueryTimes, report: Line) -> str:
    single = faiss_times.single / report["c"]
    batched = faiss_times.batched / report["batch"]
    return f"{single:.1f} / {batched:.1f}"


def print_percentiles(reports: dict[str, Line]) -> None:
    print_header("p50 / p99, µs", *reports)
    # In a report, each kind of query has a list of two percentiles, and everything else is a number.
    any_report = next(iter(reports.values()))
    kinds = [key for key, value in any_report.items() if isinstance(value, list)]
    for kind in kinds:
        cells = []
        for report in reports.values():
            p50, p99 = report[kind]
            cells.append(f"{p50:.1f} / {p99:.0f}")
        print_row(kind, *cells)


def print_overheads(reports: dict[str, Line]) -> None:
    adapter = []
    threads = []
    loading = []
    adding = []
    for report in reports.values():
        adapter.append(f"{report['cpp'] / report['c'] - 1:+.1%}")
        threads.append(f"{report['c'] / report['two threads']:.2f}x")
        loading.append(f"{report['load'] / report['read']:.2f}x ({report['load'] / 1e3:.0f} ms)")
        adding.append(f"{report['add'] / 1e3:.0f} ms" if "add" in report else "")
    print_header("", *reports)
    print_row("C++ over C", *adapter)
    print_row("Two threads over one", *threads)
    print_row("Loading on one thread over reading", *loading)
    print_row(f"Adding {ADDED_ITEMS} items", *adding)


def main() -> None:
    makers = {"beauty": Models.beauty, "100k": Models.synthetic, "1M": Models.grown, "isotropic": Models.isotropic}
    arguments = parser(__doc__)
    arguments.add_argument("--only", nargs="+", default=list(makers), choices=makers)
    args = arguments.parse_intermixed_args()
    bench = Bench(args)
    program = bench.compile("query", LIBRARY)
    models = Models(bench, program)

    reports: dict[str, Line] = {}
    print_header("Model", "FAISS µs, one / batch", "tmlp µs", "Times faster", "With AVX2")
    for name in args.only:
        model = makers[name](models)
        faiss_times = time_faiss(bench, model)
        items_to_add = models.items_to_add() if name == "1M" else []
        report = json_lines(program, model, "auto", *items_to_add)[0]
        avx2_report = json_lines(program, model, "avx2")[0]
        print_row(
            name,
            f"{faiss_times.single:.0f} / {faiss_times.batched:.1f}",
            f"{report['c']:.1f} / {report['batch']:.1f}",
            format_speedups(faiss_times, report),
            format_speedups(faiss_times, avx2_report),
        )
        reports[name] = report
    print_percentiles(reports)
    print_overheads(reports)


if __name__ == "__main__":
    main()
