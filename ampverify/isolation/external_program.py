"""A solver in any language: a program that is started once and receives problems as files.

For each problem the program reads the path of a directory from standard input, writes its
estimates into that directory, and prints the line `done`.
"""

import contextlib
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
lazy from scipy.io import loadmat, savemat

from ampverify.errors import InputError, TargetError

_MAT_PROGRAM_PREFIXES = ("octave", "matlab")
_SEED_LIMIT = 2**31  # so that a seed fits a signed 32-bit integer in any language
# A quoted string, or a backslash with the character that follows it.
_QUOTE_OR_ESCAPE = re.compile(r"""'[^']*'|"(?:\\.|[^"\\])*"|\\(?P<escaped>.)""", re.DOTALL)


def _preserve_path_separator(match: re.Match[str]) -> str:
    """Double a backslash that precedes a character which no shell needs to escape."""
    is_separator = re.fullmatch(r"[\w.-]", match["escaped"] or "")
    return "\\" + match[0] if is_separator else match[0]


def split_command(command: Any) -> list[str]:
    """Return the argument list of `command`, a string or a sequence. No shell runs.

    A string is split at unquoted whitespace. On Windows a backslash is always literal; elsewhere
    it escapes only whitespace and punctuation.
    """
    try:
        if isinstance(command, os.PathLike):
            argv = [os.fspath(command)]
        elif not isinstance(command, str):
            argv = list(map(str, command))
        elif sys.platform == "win32":
            lexer = shlex.shlex(command, posix=True)
            lexer.whitespace_split, lexer.commenters, lexer.escape = True, "", ""
            argv = list(lexer)
        else:
            argv = shlex.split(_QUOTE_OR_ESCAPE.sub(_preserve_path_separator, command))
    except (TypeError, ValueError) as error:
        raise InputError(f"command={command!r} cannot be read: {error}") from None
    if not argv:
        raise InputError(f"command={command!r} names no program")
    return argv


def _write_problem(directory: Path, exchange: str, values: dict[str, Any]) -> None:
    arrays = {
        name: np.asarray(value, np.result_type(np.asarray(value), float), order="C")
        for name, value in values.items()
    }
    if exchange == "mat":
        savemat(directory / "problem.mat", arrays, oned_as="column")
    else:
        for name, array in arrays.items():
            np.save(directory / f"{name}.npy", array)


def read_estimates(path: Path, iterations: int, n: int) -> np.ndarray:
    """Read a history of `n` columns. It may begin with the initial estimate, or stop early."""
    if not path.exists():
        raise TargetError(f"the program printed `done` without writing {path.name}")
    try:
        stored = loadmat(path)["estimates"] if path.suffix == ".mat" else np.load(path)
        estimates = np.asarray(stored)
    except Exception as error:  # the readers raise many types for a truncated or foreign file
        raise TargetError(f"{path.name} does not hold a whole array `estimates`: {error}") from None
    if estimates.dtype.kind not in "fiuc":
        raise TargetError(f"{path.name} holds {estimates.dtype} values, not numbers")
    valid_shapes = [(row_count, n) for row_count in range(1, iterations + 2)]
    if estimates.shape not in valid_shapes:
        hint = "; it is transposed" if estimates.shape[::-1] in valid_shapes else ""
        raise TargetError(f"{path.name} has shape {estimates.shape}, not {(iterations, n)}{hint}")
    return estimates


class ExternalProgram:
    """A solver that runs `argv`. It is called in a worker, whose timeout and cleanup cover it.

    `exchange` is the file format, "npy" or "mat". The default is "mat" for Octave and MATLAB.
    """

    def __init__(self, argv: Sequence[str], exchange: str | None = None) -> None:
        is_matlab = Path(argv[0]).name.lower().startswith(_MAT_PROGRAM_PREFIXES)
        self._argv, self._exchange = argv, exchange or ("mat" if is_matlab else "npy")
        self._process: Any = None

    def _run_problem(self, directory: str) -> None:
        if self._process is None:
            try:
                self._process = subprocess.Popen(
                    self._argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE
                )
            except OSError as error:
                raise TargetError(f"{self._argv[0]!r} cannot be run: {error.strerror}") from None
        with contextlib.suppress(BrokenPipeError):  # the exit code is reported below
            self._process.stdin.write(os.fsencode(directory) + b"\n")
            self._process.stdin.flush()
        for line in self._process.stdout:
            if line.strip() == b"done":
                return
            os.write(2, line)
        exit_code = self._process.wait()
        raise TargetError(f"the program ended with code {exit_code} before it printed `done`")

    def __call__(
        self,
        matrix: np.ndarray,
        y: np.ndarray,
        iterations: int,
        noise_var: float,
        noise_scale: float,
        sparsity: float,
        snr: float,
        shape: tuple[int, ...],
        rng: np.random.Generator,
    ) -> np.ndarray:
        values = {"A": matrix, "y": y, "iterations": iterations, "shape": shape}
        values |= {"noise_var": noise_var, "noise_scale": noise_scale, "sparsity": sparsity}
        values |= {"snr": snr, "seed": rng.integers(_SEED_LIMIT)}
        with tempfile.TemporaryDirectory() as directory:
            _write_problem(Path(directory), self._exchange, values)
            self._run_problem(directory)
            path = Path(directory, f"estimates.{self._exchange}")
            return read_estimates(path, iterations, matrix.shape[1])
