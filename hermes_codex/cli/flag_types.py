"""The argparse types that check the values of flags."""

from __future__ import annotations

import argparse
import math
from collections.abc import Callable
from pathlib import Path


def number(kind: Callable[[str], float], least: float, most: float = math.inf) -> Callable[[str], float]:
    def convert(text: str) -> float:
        try:
            if least <= (value := kind(text)) <= most and math.isfinite(value):
                return value
        except ValueError:
            pass
        bounds = f"from {least:g} " + ("up" if most == math.inf else f"to {most:g}")
        raise argparse.ArgumentTypeError(f'"{text}" is not a {"whole " if kind is int else ""}number {bounds}')

    return convert


def file_path(text: str) -> Path:
    path = Path(text).expanduser().resolve()
    if not path.is_file():
        raise argparse.ArgumentTypeError(f"{path} is not a file")
    return path
