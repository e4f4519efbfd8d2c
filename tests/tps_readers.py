"""Readers of TPS files that match lines by the same rules as the R packages geomorph and Momocs."""

import re

import numpy as np


def first_value(lines, word):
    """geomorph: the text after WORD= on the first line that has the bare word anywhere. None stands for NA."""
    pieces = [piece for line in lines if word in line for piece in line.split(f"{word}=")]
    return pieces[1] if len(pieces) > 1 else None


def read_as_geomorph(path):
    """Match lines as readland.tps does, with specID = "ID" and negNA = TRUE. Gives each ID's image and points."""
    lines = [line for line in path.read_text("utf-8").splitlines() if "comment=" not in line.lower()]
    starts = [number for number, line in enumerate(lines) if "lm=" in line.lower()]
    specimens = {}
    for start, end in zip(starts, [*starts[1:], None], strict=True):
        record = lines[start:end]
        points = np.loadtxt([line for line in record if "=" not in line], ndmin=2)
        assert len(points) == int(first_value(record, "LM"))
        scale = float(first_value(record, "SCALE")) if any("SCALE" in line for line in record) else 1
        specimens[first_value(record, "ID")] = (
            first_value(record, "IMAGE"),
            np.where(points < 0, np.nan, points) * scale,
        )
    return specimens


def read_as_momocs(path):
    """Match lines as import_tps does. Gives each name's points and scales."""
    lines = path.read_text("utf-8").splitlines()
    starts = [number for number, line in enumerate(lines) if "LM" in line]
    names = [line.replace("IMAGE=", "").rpartition(".")[0] for line in lines if "IMAGE" in line]
    shapes = {}
    for name, start, end in zip(names, starts, [*starts[1:], None], strict=True):
        count, *record = lines[start:end]
        rest = [line for line in record if not re.search("IMAGE|ID|SCALE|OUTLINES|POINTS", line)]
        assert not any("CURVE" in line for line in rest)
        scales = [float(line.replace("SCALE=", "")) for line in record if "SCALE=" in line]
        shapes[name] = np.array([line.split(" ") for line in rest[: int(count.replace("LM=", ""))]], float), scales
    return shapes
