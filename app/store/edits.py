"""The journal of a person's edits to drawings. An edit follows its drawing to another name or class."""

import hashlib
from collections.abc import Mapping
from pathlib import Path

from msgspec.structs import replace

from toonfit.io.files import recast
from toonfit.landmarks.figure import Figure
from toonfit.landmarks.model import Model
from toonfit.store.journal import Journal
from toonfit.store.provenance import Choices
from toonfit.store.review_schema import StoredChoices

EDITS_FILE = "drawing-edits.jsonl"


class DrawingEdits:
    """Each model's edits, by label. They are laid over the choices that it was first learned with."""

    def __init__(self, folder: Path, models: Mapping[str, Model]) -> None:
        self._journal, self._models = Journal(folder / EDITS_FILE, StoredChoices), models

    def of(self, label: str) -> Choices:
        """Gather the edits of a model's drawings under their present names, whichever label they were saved under."""
        gathered = Choices()
        for saved_as in self._journal.standing():
            edits = recast(self._journal.get(saved_as), Choices)
            names = _present_names(edits, self._models[label])
            if saved_as == label:  # a drawing that was altered keeps its name, and one that is away may come back
                mentioned = {*edits.drawings, *edits.left_out, *(on for at in edits.points.values() for on in at)}
                names |= {name: name for name in mentioned - names.keys() - set(names.values())}
            elif saved_as in self._models:
                staying = _present_names(edits, self._models[saved_as])
                names = {old: new for old, new in names.items() if old not in staying}
            heir = saved_as not in self._models and 2 * len(names) > len(edits.drawings)
            if names or saved_as == label:
                gathered = _overlaid(gathered, edits, names, with_pads=saved_as == label or heir)
        return gathered

    def save(self, label: str, edits: Choices) -> None:
        figures = (one.figure for one in self._models[label].drawings if one.figure.name not in edits.pads)
        ids = {figure.name: drawing_ids(figure)[0] for figure in figures}
        self._journal.put(label, recast(replace(edits, drawings=edits.drawings | ids), StoredChoices))

    def undo(self, *, redo: bool = False) -> str | None:
        """Take back the latest edit, or `redo` it. Gives the label that it was saved under, or any if that is gone."""
        step = self._journal.redo() if redo else self._journal.undo()
        return step and (step[0] if step[0] in self._models else next(iter(self._models)))

    def identify_drawings(self) -> None:
        """Save the drawings' ids with the edits of version 1, which know them only by name."""
        for label in self._models:
            if (stored := self._journal.get(label)) and not stored.drawings:
                self.save(label, recast(stored, Choices))


def drawing_ids(figure: Figure) -> list[str]:
    """A drawing's content id, if it has one, and a hash of its mask, which is all that version 1 can be known by."""
    return [*filter(None, [figure.content]), hashlib.sha256(figure.mask.tobytes()).hexdigest()[:16]]


def _present_names(edits: Choices, model: Model) -> dict[str, str]:
    """Map the name that each drawing had to the name that it has in the model, if the model has it."""
    ids = {one.figure.name: drawing_ids(one.figure) for one in model.drawings}
    by_id = {key: name for name, keys in ids.items() for key in keys}
    return {old: old if key in ids.get(old, ()) else by_id[key] for old, key in edits.drawings.items() if key in by_id}


def _overlaid(earlier: Choices, later: Choices, names: dict[str, str], *, with_pads: bool) -> Choices:
    """Let `later` speak for the drawings in `names`, under their new names."""
    pads = later.pads if with_pads else {}
    names = names | {name: name for name in pads}
    points = {
        name: {on: at for on, at in own.items() if on not in names.values()} for name, own in earlier.points.items()
    }
    points = {name: own for name, own in points.items() if own or not earlier.points[name]}
    for name, own in later.points.items():
        renamed = {names[on]: at for on, at in own.items() if on in names}
        if renamed or not own:
            points[name] = points.get(name, {}) | renamed if own else {}
    left_out = {names[name]: flag for name, flag in later.left_out.items() if name in names}
    ids = {names[name]: key for name, key in later.drawings.items() if name in names}
    order = later.order or earlier.order
    return Choices(earlier.left_out | left_out, earlier.pads | pads, points, earlier.drawings | ids, order)
