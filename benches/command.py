"""Running programs, and spelling the arguments of the `tmlp` command."""

import json
import shlex
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

# One line of a program's JSON output.
Line = dict[str, Any]
# tmlp's options, by key.
Options = dict[str, object]
# A command line, or part of one. Each word is passed as `str` spells it.
Words = Sequence[object]


def as_strings(words: Words) -> list[str]:
    return [str(word) for word in words]


class CommandError(SystemExit):
    """A program didn't do what was expected. Uncaught, it ends the script with a message and no traceback."""

    def __init__(self, command: Words, status: int, stderr: str, problem: str = "failed") -> None:
        super().__init__(f"{shlex.join(as_strings(command))}\n{problem} (exit status {status}):\n{stderr}")
        self.status = status
        self.stderr = stderr


def run(*command: object) -> str:
    """Runs a program, which must succeed, and returns its output."""
    finished = subprocess.run(as_strings(command), capture_output=True, text=True, check=False)
    if finished.returncode != 0:
        raise CommandError(command, finished.returncode, finished.stderr)
    return finished.stdout


def json_lines(*command: object) -> list[Line]:
    return [json.loads(line) for line in run(*command).splitlines()]


def named_words(flag: str, values: Options | dict[str, Path]) -> list[str]:
    """`flag NAME=VALUE` for each entry."""
    words = []
    for name, value in values.items():
        words += [flag, f"{name}={value}"]
    return words


def option_words(options: Options) -> list[str]:
    return named_words("--set", options)


@dataclass(frozen=True)
class Inputs:
    """The files that a command reads, and the options that they call for."""

    interactions: list[Path] = field(default_factory=list)
    valid: Path | None = None
    test: Path | None = None
    catalog: Path | None = None
    items: Path | None = None
    features: dict[str, Path] = field(default_factory=dict)
    neighbors: dict[str, Path] = field(default_factory=dict)
    options: Options = field(default_factory=dict)

    def words(self) -> list[str]:
        words = []
        for path in self.interactions:
            words += ["--interactions", str(path)]
        single_files = {"--valid": self.valid, "--test": self.test, "--catalog": self.catalog, "--items": self.items}
        for flag, given in single_files.items():
            if given is not None:
                words += [flag, str(given)]
        words += named_words("--features", self.features)
        words += named_words("--neighbors", self.neighbors)
        words += option_words(self.options)
        return words

    def files(self) -> list[Path]:
        given = [path for path in (self.valid, self.test, self.catalog, self.items) if path is not None]
        return [*self.interactions, *given, *self.features.values(), *self.neighbors.values()]
