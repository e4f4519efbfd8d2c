"""The API takes pictures and numbers of any usual type, and answers anything else with ToonfitError."""

import inspect

import numpy as np
import pytest
from PIL import Image
from scenery import fish_photo, write_fish_drawings, write_fish_photos

import toonfit

FUNCTIONS = "learn localize localize_photo run relearn export evaluate inspect load_model save_model open_results"
UNCHECKED = {"progress", "notify", "advice"}  # callbacks, and the review page's own records
CASES = [
    (name, parameter.name)
    for name in FUNCTIONS.split()
    for parameter in inspect.signature(getattr(toonfit, name)).parameters.values()
    if parameter.name not in UNCHECKED and not isinstance(parameter.default, bool)
]


@pytest.fixture(scope="module")
def project(tmp_path_factory, fish_file):
    root = tmp_path_factory.mktemp("project")
    write_fish_drawings(root / "drawings")
    toonfit.localize(write_fish_photos(root / "photos", 1), fish_file, root / "out", min_score=0)
    toonfit.export(root / "out", "masks", root / "truth")
    return root


@pytest.mark.parametrize(("name", "parameter"), CASES)
def test_an_argument_of_the_wrong_type_is_our_error(project, fish_model, tmp_path, name, parameter):
    function = getattr(toonfit, name)
    good = {
        **dict.fromkeys(("results", "folder"), project / "out"),
        **dict.fromkeys(("model", "models"), fish_model),
        **{key: project / key for key in ("drawings", "photos", "truth")},
        "photo": project / "photos/0.png",
        "output": project / "out" if name == "relearn" else tmp_path / ("a.png" if name == "inspect" else "new"),
        "path": tmp_path / "a.toonfit",
        "format": "csv",
        "features": "classic",
    }
    arguments = {key: value for key, value in good.items() if key in inspect.signature(function).parameters}
    with pytest.raises(toonfit.ToonfitError):
        function(**arguments | {parameter: object()})


def test_a_pil_image_and_numpy_scalars_give_what_an_array_and_pythons_do(fish_model):
    plain = toonfit.localize_photo(fish_photo(0), fish_model, min_score=0.0, max_instances=1)
    other = toonfit.localize_photo(
        Image.fromarray(fish_photo(0)), fish_model, min_score=np.float32(0), max_instances=np.int64(1)
    )
    assert plain.instances and other.instances == plain.instances
