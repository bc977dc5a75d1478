#!/usr/bin/env python3
"""Runs both papers' experiments, and writes their tables and plots into docs/reproduction.md.

Each run is kept in the work folder, so the script can be stopped and resumed. A change to the command, the data or this
script starts afresh. It needs numpy, scipy and matplotlib.
"""

import json
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import mean
from typing import NamedTuple

from command import Line, Options, option_words
from common import ROOT, Bench, Provenance, paper_weights, parser
from plots import Curve, Panel, plot
from tables import format_table, mean_and_spread

PAGE = ROOT / "docs/reproduction.md"
NO_FEATURES: Sequence[str] = ()
# The sweeps use the default preset's training without its evidence, so that they show the method alone.
TMLP_SWEEP: Options = {"evidence": "false", "epochs": 10}
# A higher learning rate than the paper's lets a capped run get near its plateau.
GCN_SWEEP: Options = {"lr": 0.005, "epochs": 20, "patience": 5}
GCN_SETS = ["baby", "grocery"]
# The default keeps 10 edges, which is nearly all of a text-led graph; 5 makes the choice of edges matter.
FEW_EDGES: Options = {"keep": 5}


class Method(NamedTuple):
    label: str
    options: Options
    # Test Recall@20 / NDCG@20 on Baby, as far as it is published.
    published: str
    modalities: Sequence[str] | None = None


class Ablation(NamedTuple):
    label: str
    options: Options
    # The TMLP paper's test Recall@20, by data set.
    published: dict[str, float]
    modalities: Sequence[str] | None = None


METHODS = [
    Method("`model=bpr`", {"model": "bpr"}, "0.0575", NO_FEATURES),
    Method("`model=lightgcn`", {"model": "lightgcn"}, "0.0754", NO_FEATURES),
    Method("`model=layergcn`", {"model": "layergcn"}, "0.0820 / 0.0355", NO_FEATURES),
    Method("`preset=paper epochs=45`", paper_weights("baby") | {"preset": "paper", "epochs": 45}, "0.1016 / 0.0449"),
    Method("the default, without evidence", paper_weights("baby") | {"evidence": "false"}, ""),
]
ABLATIONS = [
    Ablation("in full", FEW_EDGES, {"baby": 0.1016, "sports": 0.1152}),
    Ablation("text only", FEW_EDGES, {"baby": 0.1010, "sports": 0.1128}, modalities=["text"]),
    Ablation("image only", FEW_EDGES, {"baby": 0.0847, "sports": 0.0981}, modalities=["image"]),
    Ablation("random pruning", FEW_EDGES | {"pruning": "random"}, {"baby": 0.0993, "sports": 0.1111}),
    Ablation("no pruning", {"pruning": "none"}, {"baby": 0.0926, "sports": 0.0838}),
    Ablation("`alpha=0`", {"alpha": 0}, {"baby": 0.0812, "sports": 0.0948}),
]


@dataclass(frozen=True)
class Runner:
    """Trains each configuration once, however many experiments ask for it."""

    bench: Bench
    seeds: int
    threads: int

    def run(self, name: str, options: Options, modalities: Sequence[str] | None = None) -> Line:
        """A training's summary, joined with its epochs' lines (as `curve`) and with what `tmlp inspect` says."""
        inputs = self.bench.inputs(name, modalities)
        # Sorted, so that the order in which an experiment lists its options doesn't make it another run.
        options = dict(sorted((options | {"threads": self.threads}).items()))

        def fill(folder: Path) -> None:
            model = folder / "model.tmlp"
            *curve, summary = self.bench.train(inputs, options, model)
            description = self.bench.tmlp("inspect", model)[0]
            model.unlink()
            (folder / "result.json").write_text(json.dumps(summary | {"curve": curve} | description))

        provenance = Provenance(
            code=[self.bench.command, Path(__file__)],
            arguments=[*inputs.words(), *option_words(options)],
            files=inputs.files(),
        )
        folder = self.bench.cached(f"run-{name}", provenance, fill)
        result: Line = json.loads((folder / "result.json").read_text())
        return result

    def recalls(self, name: str, options: Options, modalities: Sequence[str] | None = None) -> list[float]:
        """Test Recall@20 for each seed."""
        seeds = range(1, self.seeds + 1)
        return [self.run(name, options | {"seed": seed}, modalities)["test_recall@20"] for seed in seeds]

    def tmlp_recalls(self, name: str, change: Options, modalities: Sequence[str] | None = None) -> list[float]:
        # The paper's weights are for both modalities together.
        weights = paper_weights(name) if modalities is None else {}
        return self.recalls(name, TMLP_SWEEP | weights | change, modalities)


def paragraphs(*texts: str) -> str:
    return "\n\n".join(texts)


def recall_curve(label: str, values: Sequence[object], recalls_by_value: list[list[float]]) -> Curve:
    """The mean recall over seeds, against an option's values."""
    return Curve(label, xs=[str(value) for value in values], ys=[mean(recalls) for recalls in recalls_by_value])


def methods(runner: Runner) -> str:
    rows = []
    curves = []
    for method in METHODS:
        result = runner.run("baby", method.options, method.modalities)
        metrics = f"{result['test_recall@20']:.4f} / {result['test_ndcg@20']:.4f}"
        best_epoch = f"{result['best_epoch']} of {result['epochs']}"
        rows.append([method.label, metrics, method.published, best_epoch])

        seconds = [epoch["seconds"] for epoch in result["curve"]]
        recalls = [epoch["valid_recall@20"] for epoch in result["curve"]]
        curves.append(Curve(method.label.strip("`"), seconds, recalls))

    table = format_table(["Method", "Test Recall@20 / NDCG@20", "Published", "Best epoch"], rows)
    picture = plot("time", "validation Recall@20", [Panel("seconds", curves, logarithmic_x=True)])
    return paragraphs(table, picture)


def ablations(runner: Runner) -> str:
    rows = []
    for ablation in ABLATIONS:
        row = [ablation.label]
        for name, published in ablation.published.items():
            recalls = runner.tmlp_recalls(name, ablation.options, ablation.modalities)
            row += [mean_and_spread(recalls), f"{published:.4f}"]
        rows.append(row)
    return format_table(["Test Recall@20", "Baby", "the paper", "Sports", "the paper"], rows)


def sweep(runner: Runner, plot_name: str, values_by_option: dict[str, list[object]], base: Options) -> str:
    """Varies one option at a time, on Baby."""
    rows = []
    panels = []
    for option, values in values_by_option.items():
        recalls_by_value = []
        figures = []
        for value in values:
            recalls = runner.tmlp_recalls("baby", base | {option: value})
            recalls_by_value.append(recalls)
            figures.append(f"{value}: {mean_and_spread(recalls)}")
        rows.append([f"`{option}`", ", ".join(figures)])
        panels.append(Panel(option, [recall_curve("", values, recalls_by_value)]))

    table = format_table(["Option", "Test Recall@20 on Baby"], rows)
    picture = plot(plot_name, "test Recall@20", panels)
    return paragraphs(table, picture)


def corruption(runner: Runner) -> str:
    return sweep(runner, "corruption", {"corruption": [0, 0.01, 0.05, 0.1, 0.2]}, base=FEW_EDGES)


def sensitivity(runner: Runner) -> str:
    values_by_option: dict[str, list[object]] = {
        "alpha": [0.5, 1, 2, 4, 8],
        "keep": [3, 5, 10, 15],
        "depth": [2, 3, 4],
        "hidden": [16, 64, 256],
        "width": [32, 64, 128],
        "activation": ["tanh", "relu", "leaky_relu", "sigmoid"],
    }
    return sweep(runner, "sensitivity", values_by_option, base={})


def gcn_options(model: str, depth: int) -> Options:
    return GCN_SWEEP | {"model": model, "layers": depth}


def layer_cosines(runner: Runner, depth: int) -> str:
    """How like the initial (ego) embeddings each of LayerGCN's layers is, which is the weight that the layer gets."""
    rows = []
    for name in GCN_SETS:
        result = runner.run(name, gcn_options("layergcn", depth) | {"seed": 1}, NO_FEATURES)
        cosines = [f"{cosine:.2f}" for cosine in result["training"]["layer_cosines"]]
        rows.append([name, *cosines])
    layer_numbers = [str(layer) for layer in range(1, depth + 1)]
    return format_table(["Mean cosine with the ego layer", *layer_numbers], rows)


def layers(runner: Runner) -> str:
    depths = [1, 2, 4, 8]
    rows = []
    panels = []
    for name in GCN_SETS:
        curves = []
        for model in ("layergcn", "lightgcn"):
            recalls_by_depth = [runner.recalls(name, gcn_options(model, depth), NO_FEATURES) for depth in depths]
            figures = [mean_and_spread(recalls) for recalls in recalls_by_depth]
            rows.append([name, f"`{model}`", *figures])
            curves.append(recall_curve(model, depths, recalls_by_depth))
        panels.append(Panel(f"layers, {name}", curves))

    depth_labels = [f"{depth} layers" for depth in depths]
    table = format_table(["Test Recall@20", "", *depth_labels], rows)
    picture = plot("layers", "test Recall@20", panels)
    return paragraphs(table, picture, layer_cosines(runner, max(depths)))


def dropping(runner: Runner) -> str:
    changes: dict[str, Options] = {
        "DegreeDrop, 0.1": {},
        "uniform, 0.1": {"edge_sampling": "uniform"},
        "none": {"edge_dropout": 0},
    }
    rows = []
    for label, change in changes.items():
        options = gcn_options("layergcn", depth=4) | change
        figures = [mean_and_spread(runner.recalls(name, options, NO_FEATURES)) for name in GCN_SETS]
        rows.append([label, *figures])
    return format_table(["Test Recall@20", "Baby", "Grocery"], rows)


def replace_section(name: str, text: str) -> None:
    """Puts `text` between the page's comment of that name and the next `end` comment."""
    before, opening, rest = PAGE.read_text().partition(f"<!-- {name} -->\n")
    _, closing, after = rest.partition("<!-- end -->")
    if not closing:
        sys.exit(f"{PAGE} has no section from <!-- {name} --> to <!-- end -->")
    PAGE.write_text(f"{before}{opening}{text}\n{closing}{after}")


def main() -> None:
    experiments = {
        "methods": methods,
        "ablations": ablations,
        "corruption": corruption,
        "sensitivity": sensitivity,
        "layers": layers,
        "dropping": dropping,
    }
    arguments = parser(__doc__)
    arguments.add_argument("--seeds", type=int, default=1, choices=range(1, 6))
    arguments.add_argument("--threads", type=int, default=1)
    arguments.add_argument("--only", nargs="+", default=list(experiments), choices=experiments)
    args = arguments.parse_intermixed_args()
    runner = Runner(Bench(args), seeds=args.seeds, threads=args.threads)
    for name in args.only:
        text = experiments[name](runner)
        print(text, flush=True)
        replace_section(name, text)


if __name__ == "__main__":
    main()
