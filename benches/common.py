"""What the benchmarks share: their arguments, the data sets, and a cache for what is slow to make."""

import argparse
import hashlib
import json
import shutil
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from command import Inputs, Line, Options, Words, as_strings, json_lines, option_words, run

BENCHES = Path(__file__).resolve().parent
ROOT = BENCHES.parent

# The sets that have item content have `text` and this modality.
SECOND_MODALITY = {"baby": "image", "sports": "image", "beauty": "category", "lastfm": "audio"}
# Grocery comes as one file. Its test figures are those of a model that is not refitted, as the peers' are.
SPLIT_BY_TIME: Options = {"split": "time", "refit": 0}


def find_program(name: str) -> Path:
    """The file that a shell would run, so that the cache can read it."""
    return Path(shutil.which(name) or name).absolute()


def parser(usage: str | None) -> argparse.ArgumentParser:
    arguments = argparse.ArgumentParser(description=usage, formatter_class=argparse.RawDescriptionHelpFormatter)
    arguments.add_argument("data", type=Path, help="the folder of data sets, laid out as in docs/datasets.md")
    arguments.add_argument(
        "baseline",
        type=Path,
        nargs="?",
        help="the folder of PyTorch references; without it, training.py skips the comparisons with them",
    )
    arguments.add_argument("--work", type=Path, default=ROOT / "target/bench", help="for what is made on the way")
    arguments.add_argument("--tmlp", type=find_program, default=ROOT / "target/release/tmlp", help="the command")
    arguments.add_argument("--lib", type=Path, default=ROOT / "target/lib", help="the folder of tmlp's libraries")
    return arguments


def modalities_of(name: str) -> list[str]:
    if name not in SECOND_MODALITY:
        return []
    return ["text", SECOND_MODALITY[name]]


def paper_weights(name: str) -> Options:
    """The weights that the TMLP authors give the modalities."""
    return {"weight.text": 0.9, f"weight.{SECOND_MODALITY[name]}": 0.1}


@dataclass(frozen=True)
class Provenance:
    """Everything that a cache entry depends on."""

    # Programs, libraries and scripts. Their bytes count, so a rebuild that changes nothing keeps the entry.
    code: Sequence[Path]
    arguments: Words = ()
    # Data files. They can be gigabytes, so their path, size and modification time stand for their bytes.
    files: Sequence[Path] = ()

    def digest(self) -> str:
        # This module has a part in making every entry.
        code = [hashlib.sha256(path.read_bytes()).hexdigest() for path in [Path(__file__), *self.code]]
        files = []
        for path in self.files:
            status = path.stat()
            files.append([str(path.resolve()), status.st_size, status.st_mtime_ns])
        description = json.dumps([code, as_strings(self.arguments), files])
        return hashlib.sha256(description.encode()).hexdigest()[:16]


class Bench:
    """The folders and programs that a script's arguments name."""

    def __init__(self, args: argparse.Namespace) -> None:
        self.data: Path = args.data
        self.baseline: Path | None = args.baseline
        self.work: Path = args.work
        self.command: Path = args.tmlp
        self.libraries: Path = args.lib.absolute()
        self.work.mkdir(parents=True, exist_ok=True)

    def scratch(self, name: str) -> Path:
        """A file that every run writes before it reads. What is to outlive a run goes through `cached`."""
        return self.work / name

    def cached(self, name: str, provenance: Provenance, fill: Callable[[Path], None]) -> Path:
        """A folder that `fill` has filled, in this run or in an earlier one with the same provenance.

        The folder gets its name only once it is complete, so work that fails or is killed never counts as done.
        Nothing is evicted, since another script may be reading it: delete `cache` in the work folder to free the space.
        """
        digest = provenance.digest()
        cache = self.work / "cache"
        entry = cache / f"{name}-{digest}"
        if entry.exists():
            return entry

        cache.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(prefix="unfinished-", dir=cache) as temporary:
            unfinished = Path(temporary) / name
            unfinished.mkdir()
            fill(unfinished)
            if provenance.digest() != digest:
                sys.exit(f"{name}: a program or an input changed while this was being made; run again")
            try:
                unfinished.rename(entry)
            except OSError:
                # Another script may have finished the same entry first, and then that one serves.
                if not entry.exists():
                    raise
        return entry

    def tmlp(self, *words: object) -> list[Line]:
        return json_lines(self.command, *words, "--json")

    def train(self, inputs: Inputs, options: Options, out: Path | None = None) -> list[Line]:
        """A line for each epoch, and then the summary. Without `out`, the model is thrown away."""
        if out is not None:
            return self.tmlp("train", *inputs.words(), *option_words(options), "--out", out)
        with tempfile.TemporaryDirectory(dir=self.work) as temporary:
            return self.train(inputs, options, Path(temporary) / "model.tmlp")

    def compile(self, name: str, library: str) -> Path:
        """Builds one of the C++ programs here against a library that `make` has built."""
        program = self.scratch(name)
        flags = ["-std=c++17", "-O2", "-pthread"]
        includes = [f"-I{ROOT}/include", f"-I{ROOT}/bindings/cpp/include"]
        linking = [f"-L{self.libraries}", f"-l{library}", f"-Wl,-rpath,{self.libraries}"]
        run("c++", *flags, *includes, "-o", program, BENCHES / f"{name}.cpp", *linking)
        return program

    def features(self, name: str) -> dict[str, Path]:
        """A set's feature files by modality; stand-ins for the sets that have only neighbour lists."""
        modalities = modalities_of(name)
        folder = self.data / name
        if modalities and not (folder / "text.npy").exists():
            folder = self.stand_in_features(name)
        return {modality: folder / f"{modality}.npy" for modality in modalities}

    def stand_in_features(self, name: str) -> Path:
        script = BENCHES / "stand_in.py"
        source = self.data / name
        neighbor_lists = [source / f"knn_{modality}.npy" for modality in modalities_of(name)]
        if not all(path.exists() for path in neighbor_lists):
            sys.exit(f"{source} has neither features nor neighbour lists; docs/datasets.md gives the layout")

        def fill(folder: Path) -> None:
            run(sys.executable, script, source, folder)

        return self.cached(f"{name}-stand-in", Provenance(code=[script], files=neighbor_lists), fill)

    def inputs(self, name: str, modalities: Sequence[str] | None = None) -> Inputs:
        """A set's files, with all its modalities or the given ones."""
        folder = self.data / name
        if name not in SECOND_MODALITY:
            return Inputs(interactions=[folder / "interactions.tsv"], options=SPLIT_BY_TIME)

        if modalities is None:
            modalities = modalities_of(name)
        features = {}
        neighbors = {}
        for modality in modalities:
            features[modality] = self.features(name)[modality]
            neighbor_lists = folder / f"knn_{modality}.npy"
            if neighbor_lists.exists():
                neighbors[modality] = neighbor_lists
        return Inputs(
            interactions=[folder / "train.tsv"],
            valid=folder / "valid.tsv",
            test=folder / "test.tsv",
            items=folder / "items.txt",
            features=features,
            neighbors=neighbors,
        )

    def shop(self, *, users: int, items: int, interactions: int) -> Inputs:
        """A synthetic shop from `tmlp synth`."""
        arguments = ["synth", "--users", users, "--items", items, "--interactions", interactions]

        def fill(folder: Path) -> None:
            self.tmlp(*arguments, "--out", folder)

        provenance = Provenance(code=[self.command], arguments=arguments)
        folder = self.cached(f"shop-{users}-{items}-{interactions}", provenance, fill)
        return Inputs(
            interactions=[folder / "interactions.tsv"],
            items=folder / "items.txt",
            features={"text": folder / "text.npy", "image": folder / "image.npy"},
        )


def run_parts(usage: str | None, parts: Mapping[str, Callable[[Bench], None]]) -> None:
    """Runs the parts of a script that `--only` names, or all of them."""
    arguments = parser(usage)
    arguments.add_argument("--only", nargs="+", default=list(parts), choices=parts)
    args = arguments.parse_intermixed_args()
    bench = Bench(args)
    for part in args.only:
        parts[part](bench)
