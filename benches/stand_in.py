#!/usr/bin/env python3
"""Writes text.npy and image.npy for a set that has its items' neighbour lists, but not the features behind them.

Each item starts as random numbers and is mixed with its neighbours a few times, so that items that list each other
end up near in space. Figures measured with them must say "stand-in features". It needs numpy and scipy.
"""

import argparse
from pathlib import Path
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray


class Modality(NamedTuple):
    name: str
    width: int
    seed: int


# The widths are those of the real features of Baby and Sports. The recorded figures rest on these seeds and rounds.
MODALITIES = [Modality("text", width=384, seed=1), Modality("image", width=4096, seed=2)]
MIXING_ROUNDS = 4


def mixing_matrix(neighbors: NDArray[np.int32]) -> sp.csr_array:
    """The neighbour graph with each edge in both directions, divided by the square roots of its two ends' degrees."""
    item_count, list_length = neighbors.shape
    sources = np.arange(neighbors.size) // list_length
    targets = neighbors.ravel()
    weights = np.full(neighbors.size, 1 / list_length)
    directed = sp.csr_array((weights, (sources, targets)), shape=(item_count, item_count))
    undirected = directed + directed.T
    degrees = undirected.sum(axis=1)
    normalizer = sp.diags_array(degrees**-0.5)
    return (normalizer @ undirected @ normalizer).astype(np.float32)


def make_features(neighbors: NDArray[np.int32], modality: Modality) -> NDArray[np.float32]:
    mixing = mixing_matrix(neighbors)
    generator = np.random.default_rng(modality.seed)
    vectors = generator.standard_normal((len(neighbors), modality.width), dtype=np.float32)
    for _ in range(MIXING_ROUNDS):
        vectors = mixing @ vectors
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    return vectors


def main() -> None:
    arguments = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    arguments.add_argument("source", type=Path, help="the folder with knn_text.npy and knn_image.npy")
    arguments.add_argument("out", type=Path, help="the folder to write to")
    args = arguments.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)
    for modality in MODALITIES:
        neighbors = np.load(args.source / f"knn_{modality.name}.npy")
        np.save(args.out / f"{modality.name}.npy", make_features(neighbors, modality))


if __name__ == "__main__":
    main()
