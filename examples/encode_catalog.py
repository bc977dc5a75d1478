#!/usr/bin/env python3
"""Encodes a catalog's titles and images into the files that `tmlp train` takes.

usage: encode_catalog.py catalog.csv OUT_FOLDER
needs: pip install torch torchvision transformers sentence-transformers pillow

The catalog has the columns item_id, title and, optionally, image: a path relative to the catalog.
An item without a title or an image gets a row of zeros, which tmlp treats as missing.
"""

import argparse
import csv
import sys
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image, ImageOps
from sentence_transformers import SentenceTransformer
from transformers import AutoImageProcessor, AutoModel

BATCH = 32


def encode_texts(texts: list[str], model_name: str) -> NDArray[np.float32]:
    vectors = np.asarray(SentenceTransformer(model_name).encode(texts, show_progress_bar=True), dtype=np.float32)
    vectors[[not text.strip() for text in texts]] = 0
    return vectors


def open_image(path: Path) -> Image.Image | None:
    try:
        with Image.open(path) as image:
            return ImageOps.exif_transpose(image).convert("RGB")
    except OSError as cause:
        print(f"warning: no image features from {path}: {cause}", file=sys.stderr)
        return None


def encode_images(paths: dict[int, Path], rows: int, model_name: str) -> NDArray[np.float32]:
    device = "cuda" if torch.cuda.is_available() else "cpu"
    prepare = AutoImageProcessor.from_pretrained(model_name)
    model = AutoModel.from_pretrained(model_name).to(device)
    vectors = np.zeros((rows, model.config.hidden_size), dtype=np.float32)
    listed = list(paths)
    for first in range(0, len(listed), BATCH):
        images = {row: image for row in listed[first : first + BATCH] if (image := open_image(paths[row]))}
        if images:
            batch = prepare(images=list(images.values()), return_tensors="pt").to(device)
            with torch.no_grad():
                vectors[list(images)] = model(**batch).pooler_output.cpu().numpy()
    return vectors


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("catalog", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--text-model", default="sentence-transformers/all-MiniLM-L6-v2")
    parser.add_argument("--image-model", default="facebook/dinov2-small")
    args = parser.parse_args()

    with args.catalog.open(newline="", encoding="utf-8-sig") as file:
        items = list(csv.DictReader(file, delimiter="\t" if args.catalog.suffix == ".tsv" else ",", restval=""))
    if not items or not {"item_id", "title"} <= items[0].keys():
        sys.exit(f"{args.catalog}: it needs a header with item_id and title, and at least one item")

    args.out.mkdir(parents=True, exist_ok=True)
    with (args.out / "items.txt").open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, delimiter="\t")
        writer.writerow(["item_id"])
        writer.writerows([item["item_id"]] for item in items)
    np.save(args.out / "text.npy", encode_texts([item["title"] for item in items], args.text_model))
    paths = {row: args.catalog.parent / item["image"] for row, item in enumerate(items) if item.get("image")}
    if paths:
        np.save(args.out / "image.npy", encode_images(paths, len(items), args.image_model))


if __name__ == "__main__":
    main()
