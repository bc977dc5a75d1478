#!/usr/bin/env python3
"""What a product table gives: accuracy without an encoder, two different shelves, and the cost of rules.

Run `make` first. It needs numpy and pandas, and for the rules what serving.py needs.
"""

import io
from dataclasses import replace
from pathlib import Path
from statistics import mean

import numpy as np
import pandas as pd
from accuracy import SEEDS, format_metrics
from command import Inputs, json_lines, run
from common import Bench, run_parts
from serving import CATALOG_ITEMS, LIBRARY, Models
from tables import print_header, print_row

SHELF_LENGTH = 10
SHELF_ITEMS = 300
IN_STOCK_SHARE = 0.9
BOOSTED_SHARE = 0.1


def beauty_with(bench: Bench, catalog: Path, *, has_features: bool) -> Inputs:
    inputs = replace(bench.inputs("beauty"), catalog=catalog)
    return inputs if has_features else replace(inputs, items=None, features={})


def accuracy(bench: Bench) -> None:
    print_header("Beauty", "Recall@20 / NDCG@20, three seeds", "A run")
    for label, has_features in {"The catalog alone": False, "With the features too": True}.items():
        inputs = beauty_with(bench, bench.data / "beauty/catalog.csv", has_features=has_features)
        summaries = [bench.train(inputs, {"seed": seed})[-1] for seed in SEEDS]
        print_row(label, format_metrics(summaries), f"{mean(summary['seconds'] for summary in summaries):.0f} s")


def shelves(bench: Bench) -> None:
    """The model gets only titles and brands, so that the categories can judge what is similar."""
    path = bench.data / "beauty/catalog.csv"
    model = bench.scratch("shelves.tmlp")
    bench.train(beauty_with(bench, path, has_features=False), {"column.categories": "ignore"}, model)
    categories = pd.read_csv(path, dtype=str, index_col="item_id").categories

    def shelf(flag: str, item: str) -> set[str]:
        output = run(bench.command, "topn", model, flag, item, "-n", SHELF_LENGTH)
        return set(pd.read_csv(io.StringIO(output), sep="\t", dtype=str).item_id)

    shared = []
    in_category: dict[str, list[float]] = {"--like": [], "--history": []}
    for item in categories.sample(SHELF_ITEMS, random_state=1).index:
        lists = {flag: shelf(flag, item) for flag in in_category}
        shared.append(len(lists["--like"] & lists["--history"]))
        for flag, items in lists.items():
            in_category[flag].append((categories[list(items)] == categories[item]).mean())
    print_header("Shared of ten", *(f"{flag}: in the item's category" for flag in in_category))
    print_row(f"{mean(shared):.1f}", *(f"{mean(shares):.0%}" for shares in in_category.values()))


def synthetic_catalog(models: Models) -> pd.DataFrame:
    """The rows of the two shops that the grown model is made of."""
    shops = [models.synthetic_shop(), models.new_shop()]
    first, second = (pd.read_csv(shop.interactions[0].with_name("catalog.tsv"), sep="\t") for shop in shops)
    return pd.concat([first, second.assign(item_id=second.item_id + CATALOG_ITEMS)])


def rules(bench: Bench) -> None:
    print_header("Model", "Passing", "Plain, µs", "With rules", "With new rules each time", "Updating 1,000 items")
    program = bench.compile("rules", LIBRARY)
    models = Models(bench, bench.compile("query", LIBRARY))
    beauty = pd.read_csv(bench.data / "beauty/catalog.csv", dtype={"item_id": str})
    cases = {"Beauty": (models.beauty(), beauty), "1M": (models.grown(), synthetic_catalog(models))}
    for name, (model, products) in cases.items():
        generator = np.random.default_rng(1)
        table = products[["item_id", "brand", "price"]].assign(
            in_stock=generator.random(len(products)) < IN_STOCK_SHARE,
            sale=generator.random(len(products)) < BOOSTED_SHARE,
        )
        catalog = bench.scratch("attributes.csv")
        table.to_csv(catalog, index=False)
        for share in (0.001, 0.5):
            limit = table.price[table.in_stock].sort_values().iloc[int(share * len(table))]
            times = json_lines(program, model, catalog, f"price<={limit}", "in_stock", "sale")[0]
            ratios = [f"{times[way] / times['plain']:.2f}x" for way in ("kept", "fresh")]
            print_row(name, f"{share:.1%}", f"{times['plain']:.0f}", *ratios, f"{times['update'] / 1e3:.1f} ms")


def main() -> None:
    parts = {"accuracy": accuracy, "shelves": shelves, "rules": rules}
    run_parts(__doc__, parts)


if __name__ == "__main__":
    main()
