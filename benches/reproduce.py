#!/usr/bin/env python3
"""Runs both papers' experiments, and writes their tables and plots into docs/reproduction.md.

Each run is kept in the work folder, so the script can be stopped and resumed; delete runs/ there to start afresh.
"""

import hashlib
import json
import os
import re
from statistics import mean, stdev

import matplotlib.pyplot as plt
from common import ROOT, Bench, Line, paper_weights, parser

PAGE = ROOT / "docs/reproduction.md"
Options = dict[str, object]
# The sweeps use the default preset's training without its evidence, so that they show the method alone.
TMLP_SWEEP: Options = {"evidence": "false", "epochs": 10}
# A higher learning rate than the paper's lets a capped run get near its plateau.
GCN_SWEEP: Options = {"lr": 0.005, "epochs": 20, "patience": 5}
PUBLISHED_ABLATIONS = {
    "baby": [0.1016, 0.1010, 0.0847, 0.0993, 0.0926, 0.0812],
    "sports": [0.1152, 0.1128, 0.0981, 0.1111, 0.0838, 0.0948],
}


class Experiments(Bench):
    def run(self, name: str, options: Options, modalities: tuple[str, ...] | None = None) -> Line:
        """The last line of a training, with its epochs' lines and its record."""
        key = hashlib.sha256(repr((name, sorted(options.items()), modalities)).encode()).hexdigest()[:16]
        kept, model = self.path("runs") / f"{key}.json", f"run-{os.getpid()}.tmlp"
        if not kept.exists():
            *curve, last = self.train(self.data(name, modalities), options | {"threads": self.args.threads}, model)
            kept.parent.mkdir(exist_ok=True)
            kept.write_text(json.dumps(last | {"curve": curve} | self.tmlp("inspect", self.path(model))[0]))
            self.path(model).unlink()
        return dict(json.loads(kept.read_text()))

    def recalls(self, name: str, options: Options, modalities: tuple[str, ...] | None = None) -> list[float]:
        seeds = range(1, self.args.seeds + 1)
        return [self.run(name, options | {"seed": seed}, modalities)["test_recall@20"] for seed in seeds]

    def swept(self, name: str, change: Options, modality: str | None = None) -> list[float]:
        weights = {} if modality else paper_weights(name)
        return self.recalls(name, TMLP_SWEEP | weights | change, (modality,) if modality else None)


def shown(recalls: list[float]) -> str:
    return f"{mean(recalls):.4f}" + (f" ± {stdev(recalls):.4f}" if len(recalls) > 1 else "")


def table(header: list[str], rows: list[list[object]]) -> str:
    lines: list[list[object]] = [[*header], ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


def plot(name: str, label: str, panels: dict[str, dict[str, tuple[list[float] | list[str], list[float]]]]) -> str:
    """One panel for each x axis, and one line for each series."""
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "tmlp"})
    width = max(2.6 * len(panels), 6)
    figure, axes = plt.subplots(1, len(panels), figsize=(width, 3), sharey=True, squeeze=False, layout="constrained")
    for axis, (title, series) in zip(axes[0], panels.items(), strict=True):
        for legend, (xs, ys) in series.items():
            axis.plot(xs, ys, marker="o" if len(xs) < 10 else "", label=legend)
        axis.set_xlabel(title)
        axis.grid(alpha=0.3)
        if title == "seconds":
            axis.set_xscale("log")
        if len(series) > 1:
            axis.legend()
    axes[0][0].set_ylabel(label)
    (PAGE.parent / "plots").mkdir(exist_ok=True)
    figure.savefig(PAGE.parent / f"plots/{name}.svg", metadata={"Date": None, "Creator": None})
    return f"![{label} against {', '.join(panels)}](plots/{name}.svg)"


def methods(lab: Experiments) -> str:
    runs = {
        "`model=bpr`": (lab.run("baby", {"model": "bpr"}, ()), "0.0575"),
        "`model=lightgcn`": (lab.run("baby", {"model": "lightgcn"}, ()), "0.0754"),
        "`model=layergcn`": (lab.run("baby", {"model": "layergcn"}, ()), "0.0820 / 0.0355"),
        "`preset=paper epochs=45`": (
            lab.run("baby", paper_weights("baby") | {"preset": "paper", "epochs": 45}),
            "0.1016 / 0.0449",
        ),
        "the default, without evidence": (lab.run("baby", paper_weights("baby") | {"evidence": "false"}), ""),
    }
    rows: list[list[object]] = [
        [
            name,
            f"{run['test_recall@20']:.4f} / {run['test_ndcg@20']:.4f}",
            published,
            f"{run['best_epoch']} of {run['epochs']}",
        ]
        for name, (run, published) in runs.items()
    ]
    curves: dict[str, tuple[list[float] | list[str], list[float]]] = {
        name.strip("`"): (
            [line["seconds"] for line in run["curve"]],
            [line["valid_recall@20"] for line in run["curve"]],
        )
        for name, (run, _) in runs.items()
    }
    header = ["Method", "Test Recall@20 / NDCG@20", "Published", "Best epoch"]
    return table(header, rows) + "\n\n" + plot("time", "validation Recall@20", {"seconds": curves})


def ablations(lab: Experiments) -> str:
    # The default keeps 10 edges, which is nearly all of a text-led graph; 5 makes the choice of edges matter.
    variants: dict[str, tuple[Options, str | None]] = {
        "in full": ({"keep": 5}, None),
        "text only": ({"keep": 5}, "text"),
        "image only": ({"keep": 5}, "image"),
        "random pruning": ({"keep": 5, "pruning": "random"}, None),
        "no pruning": ({"pruning": "none"}, None),
        "`alpha=0`": ({"alpha": 0}, None),
    }
    rows: list[list[object]] = [[name] for name in variants]
    for name, published in PUBLISHED_ABLATIONS.items():
        for row, variant, figure in zip(rows, variants.values(), published, strict=True):
            row += [shown(lab.swept(name, *variant)), f"{figure:.4f}"]
    return table(["Test Recall@20", "Baby", "the paper", "Sports", "the paper"], rows)


def sweep(lab: Experiments, name: str, values: dict[str, list[object]], base: Options) -> str:
    found = {key: [lab.swept("baby", base | {key: value}) for value in tried] for key, tried in values.items()}
    cells = {
        key: ", ".join(f"{value}: {shown(recalls)}" for value, recalls in zip(values[key], found[key], strict=True))
        for key in values
    }
    picture = plot(
        name,
        "test Recall@20",
        {key: {"": (list(map(str, values[key])), list(map(mean, found[key])))} for key in values},
    )
    return (
        table(["Option", "Test Recall@20 on Baby"], [[f"`{key}`", text] for key, text in cells.items()])
        + "\n\n"
        + picture
    )


def corruption(lab: Experiments) -> str:
    return sweep(lab, "corruption", {"corruption": [0, 0.01, 0.05, 0.1, 0.2]}, {"keep": 5})


def sensitivity(lab: Experiments) -> str:
    values: dict[str, list[object]] = {
        "alpha": [0.5, 1, 2, 4, 8],
        "keep": [3, 5, 10, 15],
        "depth": [2, 3, 4],
        "hidden": [16, 64, 256],
        "width": [32, 64, 128],
        "activation": ["tanh", "relu", "leaky_relu", "sigmoid"],
    }
    return sweep(lab, "sensitivity", values, {})


def layers(lab: Experiments) -> str:
    depths, models, sets = [1, 2, 4, 8], ["layergcn", "lightgcn"], ["baby", "grocery"]
    options = {(model, depth): GCN_SWEEP | {"model": model, "layers": depth} for model in models for depth in depths}
    found = {
        (name, model): [lab.recalls(name, options[model, depth], ()) for depth in depths]
        for name in sets
        for model in models
    }
    rows: list[list[object]] = [[name, f"`{model}`", *map(shown, recalls)] for (name, model), recalls in found.items()]
    picture = plot(
        "layers",
        "test Recall@20",
        {
            f"layers, {name}": {
                model: (list(map(str, depths)), list(map(mean, found[name, model]))) for model in models
            }
            for name in sets
        },
    )
    cosines: list[list[object]] = [
        [
            name,
            *(
                f"{cosine:.2f}"
                for cosine in lab.run(name, options["layergcn", 8] | {"seed": 1}, ())["training"]["layer_cosines"]
            ),
        ]
        for name in sets
    ]
    recalls_table = table(["Test Recall@20", "", *(f"{depth} layers" for depth in depths)], rows)
    return "\n\n".join(
        [recalls_table, picture, table(["Mean cosine with the ego layer", *map(str, range(1, 9))], cosines)]
    )


def dropping(lab: Experiments) -> str:
    variants: dict[str, Options] = {
        "DegreeDrop, 0.1": {},
        "uniform, 0.1": {"edge_sampling": "uniform"},
        "none": {"edge_dropout": 0},
    }
    base = GCN_SWEEP | {"model": "layergcn", "layers": 4}
    rows: list[list[object]] = [
        [label, *(shown(lab.recalls(name, base | change, ())) for name in ("baby", "grocery"))]
        for label, change in variants.items()
    ]
    return table(["Test Recall@20", "Baby", "Grocery"], rows)


def main() -> None:
    experiments = {its.__name__: its for its in (methods, ablations, corruption, sensitivity, layers, dropping)}
    arguments = parser(__doc__)
    arguments.add_argument("--seeds", type=int, default=1, choices=range(1, 6))
    arguments.add_argument("--threads", type=int, default=1)
    arguments.add_argument("--only", nargs="+", default=list(experiments), choices=experiments)
    lab = Experiments(arguments.parse_args())
    for name in lab.args.only:
        text = experiments[name](lab)
        PAGE.write_text(re.sub(f"(?s)(<!-- {name} -->\n).*?(<!-- end -->)", rf"\1{text}\n\2", PAGE.read_text()))
        print(text, flush=True)


if __name__ == "__main__":
    main()
