"""What the benchmarks share: their arguments, the data sets, and running the command."""

import argparse
import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
MODALITIES = {"baby": "image", "sports": "image", "beauty": "category", "lastfm": "audio"}
Line = dict[str, Any]


def parser(usage: str | None) -> argparse.ArgumentParser:
    arguments = argparse.ArgumentParser(description=usage, formatter_class=argparse.RawDescriptionHelpFormatter)
    arguments.add_argument("data", type=Path, help="the folder of data sets")
    arguments.add_argument("baseline", type=Path, help="the folder of PyTorch references")
    arguments.add_argument("--work", type=Path, default=ROOT / "target/bench", help="for what is made on the way")
    arguments.add_argument("--tmlp", type=Path, default=ROOT / "target/release/tmlp")
    return arguments


def json_lines(*command: object) -> list[Line]:
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(f"{command} failed:\n{done.stderr}")
    return [json.loads(line) for line in done.stdout.splitlines()]


def settings(options: dict[str, object]) -> list[str]:
    return [word for key, value in options.items() for word in ("--set", f"{key}={value}")]


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(*names: str) -> None:
    print()
    print_row(*names)
    print("|" + "---|" * len(names))


@dataclass
class Bench:
    args: argparse.Namespace

    def path(self, name: str) -> Path:
        self.args.work.mkdir(parents=True, exist_ok=True)
        return Path(self.args.work / name)

    def tmlp(self, *words: object) -> list[Line]:
        return json_lines(self.args.tmlp, *words, "--json")

    def program(self, name: str, library: str) -> Path:
        """Builds one of the C++ programs here against a library that `make` has built."""
        program, libraries = self.path(name), ROOT / "target/lib"
        flags = ["-std=c++17", "-O2", "-pthread", f"-I{ROOT}/include", f"-I{ROOT}/bindings/cpp/include", "-o", program]
        json_lines(
            "c++", *flags, ROOT / f"benches/{name}.cpp", f"-L{libraries}", f"-l{library}", f"-Wl,-rpath,{libraries}"
        )
        return program

    def features(self, name: str) -> dict[str, Path]:
        """A set's feature files; stand-ins for the sets that have only neighbour lists."""
        if name not in MODALITIES:
            return {}
        folder = self.args.data / name
        if not (folder / "text.npy").exists():
            source, folder = folder, self.path(f"{name}-stand-in")
            if not folder.exists():
                json_lines(sys.executable, self.args.baseline / "stand_in_features.py", source, folder)
        return {modality: folder / f"{modality}.npy" for modality in ("text", MODALITIES[name])}

    def data(self, name: str, modalities: tuple[str, ...] | None = None) -> list[object]:
        """The command's arguments for a set, with all its modalities or the given ones."""
        folder = self.args.data / name
        if name not in MODALITIES:
            return ["--interactions", folder / "interactions.tsv", *settings({"split": "time", "refit": 0})]
        words: list[object] = ["--interactions", folder / "train.tsv", "--valid", folder / "valid.tsv"]
        words += ["--test", folder / "test.tsv", "--items", folder / "items.txt"]
        for modality, path in self.features(name).items():
            if modalities is None or modality in modalities:
                words += ["--features", f"{modality}={path}"]
                if (lists := folder / f"knn_{modality}.npy").exists():
                    words += ["--neighbors", f"{modality}={lists}"]
        return words

    def train(self, data: list[object], options: dict[str, object], out: str = "") -> list[Line]:
        model = self.path(out or f"scratch-{os.getpid()}.tmlp")
        lines = self.tmlp("train", *data, *settings(options), "--out", model)
        if not out:
            model.unlink()
        return lines

    def shop(self, users: int, items: int, interactions: int) -> Path:
        folder = self.path(f"shop-{users}-{items}-{interactions}")
        if not (folder / "image.npy").exists():
            self.tmlp("synth", "--users", users, "--items", items, "--interactions", interactions, "--out", folder)
        return folder


def shop_data(folder: Path) -> list[object]:
    features = [word for name in ("text", "image") for word in ("--features", f"{name}={folder / name}.npy")]
    return ["--interactions", folder / "interactions.tsv", "--items", folder / "items.txt", *features]


def paper_weights(name: str) -> dict[str, object]:
    return {"weight.text": 0.9, f"weight.{MODALITIES[name]}": 0.1}
