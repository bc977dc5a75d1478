#!/usr/bin/env python3
"""Times queries through the C ABI beside FAISS IndexFlatIP on the same vectors: one thread, top 20.

Run `make` first. It needs numpy and faiss-cpu, and about 8 GB in the work folder.
"""

import timeit
from pathlib import Path

import faiss
import numpy as np
from common import Bench, Line, json_lines, parser, print_header, print_row, shop_data

ASKED = 1024


class Serving(Bench):
    def model(self, name: str, program: Path) -> Path:
        """Makes a model, unless an earlier run left it."""
        model = self.path(f"{name}.tmlp")
        if model.exists():
            return model
        if name == "beauty":
            self.train(self.data(name), {}, model.name)
        elif name == "100k":
            self.train(shop_data(self.shop(100_000, 100_000, 1_500_000)), {"epochs": 8, "refit": 1}, model.name)
        elif name == "1M":
            new, ids = self.shop(1, 900_000, 1), self.path("new.txt")
            np.savetxt(ids, np.arange(100_000, 1_000_000), "%d")
            self.tmlp("add-items", self.model("100k", program), "--items", ids, *shop_data(new)[4:], "--out", model)
        else:
            for seed, (part, rows) in enumerate({"items": 100_000, "users": ASKED}.items()):
                vectors = np.random.default_rng(seed).standard_normal((rows, 192), dtype=np.float32)
                np.save(self.path(f"{part}.npy"), vectors / np.linalg.norm(vectors, axis=1, keepdims=True))
            json_lines(program, "--import", self.path("items.npy"), self.path("users.npy"), model)
        return model

    def hundred_new_items(self) -> list[object]:
        np.save(self.path("hundred.npy"), np.load(self.shop(1, 900_000, 1) / "text.npy", mmap_mode="r")[:100])
        np.savetxt(self.path("hundred.txt"), np.arange(100) + 2_000_000, "%d")
        return [f"text={self.path('hundred.npy')}", self.path("hundred.txt")]

    def faiss(self, model: Path) -> tuple[float, float]:
        """Microseconds a query, alone and in a batch."""
        self.tmlp("embed", model, "--out", self.path("items.npy"))
        self.tmlp("embed", model, "--users", "--out", self.path("users.npy"))
        items, users = np.load(self.path("items.npy")), np.load(self.path("users.npy"))
        queries, index = users[np.arange(ASKED) * len(users) // ASKED], faiss.IndexFlatIP(items.shape[1])
        index.add(items)
        faiss.omp_set_num_threads(1)
        few = queries[: max(16, 4_000_000 // len(items))]
        alone = min(timeit.repeat(lambda: [index.search(query[None], 20) for query in few], number=1, repeat=5))
        together = min(timeit.repeat(lambda: index.search(queries, 20), number=1, repeat=2 + 200_000 // len(items)))
        return 1e6 * alone / len(few), 1e6 * together / ASKED


def main() -> None:
    arguments, names = parser(__doc__), ["beauty", "100k", "1M", "isotropic"]
    arguments.add_argument("--only", nargs="+", default=names, choices=names)
    bench = Serving(arguments.parse_args())
    program = bench.program("query", "tmlp_serve")
    found: dict[str, Line] = {}
    print_header("Model", "FAISS µs, one / batch", "tmlp µs", "Times faster", "With AVX2")
    for name in bench.args.only:
        model = bench.model(name, program)
        alone, together = bench.faiss(model)
        best = found[name] = json_lines(program, model, "auto", *(bench.hundred_new_items() if name == "1M" else []))[0]
        ratios = [
            f"{alone / its['c']:.1f} / {together / its['batch']:.1f}"
            for its in (best, json_lines(program, model, "avx2")[0])
        ]
        print_row(name, f"{alone:.0f} / {together:.1f}", f"{best['c']:.1f} / {best['batch']:.1f}", *ratios)

    print_header("p50 / p99, µs", *found)
    for kind, value in next(iter(found.values())).items():
        if isinstance(value, list):
            print_row(kind, *("{:.1f} / {:.0f}".format(*its[kind]) for its in found.values()))
    print_header("", *found)
    print_row("C++ over C", *(f"{its['cpp'] / its['c'] - 1:+.1%}" for its in found.values()))
    print_row("Two threads over one", *(f"{its['c'] / its['two threads']:.2f}x" for its in found.values()))
    print_row(
        "Loading on one thread over reading",
        *(f"{its['load'] / its['read']:.2f}x ({its['load'] / 1e3:.0f} ms)" for its in found.values()),
    )
    print_row("Adding 100 items", *(f"{its['add'] / 1e3:.0f} ms" if "add" in its else "" for its in found.values()))


if __name__ == "__main__":
    main()
