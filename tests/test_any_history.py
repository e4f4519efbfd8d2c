"""Whatever a person does, in whatever order, no correction is lost and no result belongs to another photo."""

import json
import shutil
from contextlib import suppress
from pathlib import Path
from tempfile import mkdtemp

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)
from instant import number_of, search_instantly, stop_after, write_photo
from made_results import rectangle, retag

import toonfit
from toonfit.pipeline.object_edits import MoveLandmark, SetOutline
from toonfit.pipeline.photo_edits import Judge, PhotoEdit, edit_photo, view_of
from toonfit.store.catalogue import Catalogue
from toonfit.store.corrections import Corrections

NAMES = st.sampled_from([f"{folder}/{name}.jpg" for folder in ("photos", "photos/sub", "more") for name in "abc"])
INPUTS = st.sampled_from([["photos"], ["photos", "more"], ["more"], ["photos/sub"]])
OPTIONS = st.fixed_dictionaries({"min_score": st.sampled_from([0.1, 0.5, 0.7]), "fast": st.booleans()})
PICK = st.integers(0, 8)


class Project(RuleBasedStateMachine):
    """The oracle is two dicts: the number of the photo in each file, and what was said of each number."""

    def __init__(self, root, model):
        super().__init__()
        self.root, self.model, self.out = root, model, root / "out"
        self.files, self.said, self.history, self.made = {}, {}, [], 0

    def teardown(self):
        shutil.rmtree(self.root)

    @initialize()
    def start(self):
        for name in ("photos/a.jpg", "photos/b.jpg"):
            self.add(name)
        self.localize(["photos"], {"min_score": 0.5, "fast": True}, None)

    def pick(self, index):
        return sorted(self.files)[index % len(self.files)]

    def searchable(self):
        """The results whose files still hold the photos that were searched."""
        results = toonfit.open_results(self.out)
        files = ((one, results.photo_path(one.image).relative_to(self.root).as_posix()) for one in results)
        return [one for one, file in files if self.files.get(file) == number_of(one)]

    @rule(name=NAMES)
    def add(self, name):
        write_photo(self.root / name, self.made)
        self.files[name], self.made = self.made, self.made + 1

    @rule(index=PICK, name=NAMES, copy=st.booleans())
    def rename(self, index, name, copy):
        if (old := self.pick(index)) != name:
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            (shutil.copy if copy else shutil.move)(self.root / old, self.root / name)
            self.files[name] = self.files[old] if copy else self.files.pop(old)

    @rule(index=PICK)
    def retag(self, index):
        retag(self.root / self.pick(index))

    @rule(inputs=INPUTS, options=OPTIONS, stop=st.none() | st.none() | st.integers(0, 3))
    def localize(self, inputs, options, stop):
        inputs = [folder for folder in inputs if any(name.startswith(f"{folder}/") for name in self.files)]
        given = {name for name in self.files if name.startswith(tuple(f"{folder}/" for folder in inputs))}
        before = self.out.exists() and (self.out / "results.jsonl").read_bytes()
        model = self.out / "models/fish.toonfit" if before else self.model
        progress = stop_after(99 if stop is None else stop)
        try:
            toonfit.localize([self.root / one for one in inputs], model, self.out, jobs=1, progress=progress, **options)
        except KeyboardInterrupt:
            assert (self.out / "results.jsonl").read_bytes() == before
        except toonfit.ToonfitError:
            assert not inputs
        else:
            results = toonfit.open_results(self.out)
            assert {results.photo_path(one.image) for one in self.searchable()} >= {self.root / name for name in given}

    @precondition(lambda self: self.searchable())
    @rule(index=PICK, kind=st.sampled_from(["rejected", "absent", "outline", "landmark"]), x=st.integers(60, 100))
    def correct(self, index, kind, x):
        result, catalogue = (photos := self.searchable())[index % len(photos)], Catalogue(self.out)
        outline = SetOutline(0, [rectangle(0, 0, x, 80)])
        edits = {"outline": [outline], "landmark": [MoveLandmark(0, "inner_1", x, 7)]}
        for edit in [Judge(None), *edits.get(kind, [Judge(kind)])]:
            view = view_of(catalogue, result.image)
            if edit != Judge(None) or view.verdict or view.outdated:
                edit_photo(catalogue, PhotoEdit(result.image, view.digest, edit))
                self.history.append(dict(self.said))
                self.said[number_of(result)] = (None if edit == Judge(None) else kind, x)

    @precondition(lambda self: self.history)
    @rule()
    def undo(self):
        Catalogue(self.out).undo()
        self.said = self.history.pop()

    @precondition(lambda self: self.searchable())
    @rule(stop=st.none() | st.integers(0, 2))
    def relearn(self, stop):
        with suppress(KeyboardInterrupt):
            toonfit.relearn(self.out, jobs=1, progress=stop_after(99 if stop is None else stop))

    @precondition(lambda self: any(self.kind_of(one) in (None, "outline", "landmark") for one in self.searchable()))
    @rule()
    def export(self):
        toonfit.export(self.out, "coco", self.root / "coco", max_unlabelled=1, jobs=1)
        files = (json.loads(path.read_text()) for path in (self.root / "coco").rglob("*.json"))
        widths = {one["bbox"][2] for file in files for one in file["annotations"]}
        redrawn = {self.said[number_of(one)][1] for one in self.searchable() if self.kind_of(one) == "outline"}
        assert widths >= redrawn

    def kind_of(self, result):
        return self.said.get(number_of(result), [None])[0]

    @invariant()
    def every_correction_holds(self):
        corrections = Corrections(toonfit.open_results(self.out))
        for result in self.searchable():
            kind, x = self.said.get(number_of(result), (None, 0))
            shown = corrections.apply(result)
            assert shown.verdict == ("corrected" if kind in ("outline", "landmark") else kind)
            if kind == "outline":
                assert shown.result.instances[0].box == (0, 0, x, 80)
            if kind == "landmark":
                assert ("inner_1", x, 7) in [(one.name, one.x, one.y) for one in shown.result.instances[0].landmarks]


def test_no_history_loses_a_correction(fish_model, tmp_path, monkeypatch):
    search_instantly(monkeypatch)
    seeded = settings(
        max_examples=20,
        stateful_step_count=25,
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(lambda: Project(Path(mkdtemp(dir=tmp_path)), fish_model), settings=seeded)
