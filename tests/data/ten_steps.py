"""Trains TMLP for ten steps in plain PyTorch, and writes what src/train/tests/ten_steps.rs must reproduce.

Run `python tests/data/ten_steps.py` with PyTorch installed. It rewrites ten_steps_default.json and ten_steps_paper.json
beside itself. Everything is dense and in float64, with autograd and torch.optim.AdamW.
"""

import json
import math
import random
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize, softplus

USERS = 8
# Few enough that tmlp's limit of ten co-occurring neighbours leaves none out.
ITEMS = 9
HISTORY_LENGTH = 4
EPOCHS = 2
STEPS_PER_EPOCH = 5

WIDTH = 4
HIDDEN = 5
LAYERS = 2
ALPHA = 0.6
TAU = 0.8
NEGATIVES = 6
TEMPERATURE = 0.2
POPULARITY = 0.5
# tmlp has no options for these two.
CO_OCCURRENCE_WEIGHT = 0.075
STEM_WIDTH = 256

Pair = tuple[int, int]


@dataclass
class Recipe:
    preset: str
    input_widths: list[int]
    depth: int
    lr: float
    tower_lr: float
    decay: float
    averaging: float

    def options(self) -> str:
        return (
            f"preset={self.preset} depth={self.depth} lr={self.lr} decay={self.decay} averaging={self.averaging} "
            f"width={WIDTH} hidden={HIDDEN} layers={LAYERS} alpha={ALPHA} tau={TAU} "
            f"temperature={TEMPERATURE} popularity={POPULARITY}"
        )


DEFAULT = Recipe("default", input_widths=[3, 5], depth=2, lr=0.03, tower_lr=0.015, decay=0.1, averaging=0.9)
# One narrow modality, since the stem makes each tower large.
PAPER = Recipe("paper", input_widths=[2], depth=3, lr=0.005, tower_lr=0.005, decay=0.01, averaging=0.0)


@dataclass
class Step:
    pairs: list[Pair]
    negatives: list[int]


def interaction_matrix(pairs: list[Pair]) -> Tensor:
    matrix = torch.zeros(USERS, ITEMS)
    for user, item in pairs:
        matrix[user, item] = 1
    return matrix


class Tower:
    def __init__(self, input_width: int, recipe: Recipe) -> None:
        is_paper = recipe.preset == "paper"
        layers: list[nn.Module] = []
        width = input_width
        if is_paper:
            layers += [nn.Linear(width, STEM_WIDTH), nn.LeakyReLU(), nn.Linear(STEM_WIDTH, WIDTH)]
            width = WIDTH
        stem = list(layers)
        shared_norm = nn.LayerNorm(HIDDEN, eps=1e-6 if is_paper else 1e-5)
        for _ in range(recipe.depth - 1):
            layers += [nn.Linear(width, HIDDEN), nn.Tanh(), shared_norm]
            width = HIDDEN
        layers.append(nn.Linear(width, WIDTH))
        self.network = nn.Sequential(*layers)

        # tmlp stores the stem, then the shared norm, then the other linear layers.
        stored = nn.ModuleList([*stem, shared_norm, *layers])
        self.parameters: list[Tensor] = list(stored.parameters())


class Model:
    def __init__(self, recipe: Recipe) -> None:
        self.inputs = [torch.randn(ITEMS, width).round(decimals=3) for width in recipe.input_widths]
        self.towers = [Tower(width, recipe) for width in recipe.input_widths]
        self.users = nn.Parameter(0.3 * torch.randn(USERS, (len(self.towers) + 1) * WIDTH))
        self.items = nn.Parameter(0.3 * torch.randn(ITEMS, WIDTH))
        self.tower_parameters = [parameter for tower in self.towers for parameter in tower.parameters]
        # Short numbers keep the files small.
        for parameter in [self.users, self.items, *self.tower_parameters]:
            parameter.data.round_(decimals=3)

    def weights(self) -> list[Tensor]:
        """A copy, in tmlp's layout: the two tables, and the towers as one row with inputs x outputs matrices."""
        towers = torch.cat([parameter.t().flatten() for parameter in self.tower_parameters])
        return [weights.detach().clone() for weights in [self.users, self.items, towers[None]]]

    def vectors(self, visible: Tensor) -> tuple[Tensor, Tensor]:
        """The users' and the items' vectors, aggregated over a users x items matrix of interactions."""
        outputs = [tower.network(features) for tower, features in zip(self.towers, self.inputs, strict=True)]
        users = normalize(self.users)
        items = normalize(torch.cat([*outputs, self.items], dim=1))
        degree_products = visible.sum(1, keepdim=True) * visible.sum(0, keepdim=True)
        adjacency = visible / degree_products.clamp(min=1).sqrt()
        user_sum = users
        item_sum = items
        for _ in range(LAYERS):
            users, items = adjacency @ items, adjacency.T @ users
            user_sum = user_sum + users
            item_sum = item_sum + items
        return user_sum, item_sum


def default_loss(model: Model, interactions: Tensor, graph: Tensor, step: Step) -> Tensor:
    """A softmax and alignment over the catalog, with the step's own interactions hidden from aggregation."""
    users, items = model.vectors(interactions - interaction_matrix(step.pairs))
    users = normalize(users)
    items = normalize(items)

    logits = users @ items.T / TEMPERATURE + POPULARITY * interactions.sum(0).log1p()
    candidates = torch.stack([logits[user, [item, *step.negatives]] for user, item in step.pairs])
    ranking = -candidates.log_softmax(dim=1)[:, 0].mean()

    shared_users = (interactions.T @ interactions).fill_diagonal_(0)
    neighbors = graph + CO_OCCURRENCE_WEIGHT * (shared_users >= 2)
    similarities = items @ items.T / TAU
    all_pairs = (1 + similarities + similarities**2 / 2).mean().log()
    near = ((neighbors * similarities.exp()).sum(1) / 2).log1p().mean()
    return ranking + ALPHA * (all_pairs - near)


def paper_loss(model: Model, interactions: Tensor, graph: Tensor, step: Step) -> Tensor:
    """BPR and alignment over the batch."""
    users, items = model.vectors(interactions)
    batch_users = [user for user, _ in step.pairs]
    positives = [item for _, item in step.pairs]
    margins = (users[batch_users] * (items[step.negatives] - items[positives])).sum(1)
    ranking = softplus(margins).mean()

    drawn = positives + step.negatives
    neighbors = normalize(graph + torch.eye(ITEMS), p=1)[drawn][:, drawn]
    units = normalize(items[drawn])
    affinities = (units @ units.T * (1 - torch.eye(len(drawn))) / TAU).exp()
    ratios = (neighbors * affinities).sum(1) / affinities.sum(1)
    return ranking - ALPHA * (ratios + 1e-8).log().mean()


def draw_epoch(pairs: list[Pair], recipe: Recipe) -> list[Step]:
    shuffled = random.sample(pairs, len(pairs))
    size = math.ceil(len(pairs) / STEPS_PER_EPOCH)
    steps = []
    for start in range(0, len(pairs), size):
        batch = sorted(shuffled[start : start + size])
        negatives = len(batch) if recipe.preset == "paper" else NEGATIVES
        steps.append(Step(batch, random.choices(range(ITEMS), k=negatives)))
    return steps


def draw_graph() -> Tensor:
    """Two weighted neighbours for each item."""
    graph = torch.zeros(ITEMS, ITEMS)
    for item in range(ITEMS):
        others = [other for other in range(ITEMS) if other != item]
        graph[item, random.sample(others, 2)] = torch.tensor([0.1, 0.05])
    return graph


def write_fixture(recipe: Recipe, loss_of: Callable[[Model, Tensor, Tensor, Step], Tensor]) -> None:
    random.seed(1)
    torch.manual_seed(1)
    # The last item has no interactions.
    pairs = [(user, item) for user in range(USERS) for item in random.sample(range(ITEMS - 1), HISTORY_LENGTH)]
    graph = draw_graph()
    model = Model(recipe)
    groups = [
        {"params": [model.users, model.items], "lr": recipe.lr},
        {"params": model.tower_parameters, "lr": recipe.tower_lr},
    ]
    optimizer = torch.optim.AdamW(groups, weight_decay=recipe.decay)

    start = model.weights()
    averages = model.weights()
    steps_taken = 0
    epochs = []
    for _ in range(EPOCHS):
        records = []
        for step in draw_epoch(pairs, recipe):
            optimizer.zero_grad()
            loss = loss_of(model, interaction_matrix(pairs), graph, step)
            loss.backward()
            optimizer.step()
            steps_taken += 1
            average_decay = min(recipe.averaging, steps_taken / (steps_taken + 9))
            for average, weights in zip(averages, model.weights(), strict=True):
                average.lerp_(weights, 1 - average_decay)
            records.append({"pairs": step.pairs, "negatives": step.negatives, "loss": round(loss.item(), 7)})
        epochs.append(records)

    fixture = {
        "options": recipe.options(),
        "interactions": pairs,
        "graph": [(source, target, graph[source, target].item()) for source, target in graph.nonzero().tolist()],
        "inputs": [features.tolist() for features in model.inputs],
        "start": [weights.tolist() for weights in start],
        "epochs": epochs,
        "averages": [average.round(decimals=6).tolist() for average in averages],
    }
    path = Path(__file__).with_name(f"ten_steps_{recipe.preset}.json")
    path.write_text(json.dumps(fixture, separators=(",", ":")) + "\n")


if __name__ == "__main__":
    torch.set_default_dtype(torch.float64)
    write_fixture(DEFAULT, default_loss)
    write_fixture(PAPER, paper_loss)
