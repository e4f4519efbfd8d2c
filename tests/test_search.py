import json
import shutil
import sqlite3
from contextlib import closing, suppress

import numpy as np
import pytest
import skimage.data
from doodles import doodle
from PIL import Image, ImageDraw, PngImagePlugin
from scenery import damaged
from toy_network import COLOURS, save, stripes, write_network

from toonfit import ToonfitError, search
from toonfit.base.geometry import unit
from toonfit.io.identity import Identity
from toonfit.pipeline.demo import copy_samples
from toonfit.recognition import retrieval
from toonfit.recognition.networks.encoders import NetworkSpec
from toonfit.search import indexing
from toonfit.search.index_file import IndexedPhoto, create_store, open_store


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    folder = tmp_path_factory.mktemp("samples")
    copy_samples(folder)
    search.index(folder / "photos", folder / "index")
    return folder


@pytest.fixture
def colours(tmp_path):
    for colour in COLOURS:
        save(tmp_path / "photos" / f"{colour}.png", stripes(colour))
    search.index(tmp_path / "photos", tmp_path / "index", network=write_network(tmp_path))
    return tmp_path / "index"


def names(answer):
    return [match.image.rpartition("/")[2] for match in answer.matches]


def test_a_crop_finds_its_photo_and_its_place(samples):
    (answer,) = search.query(samples / "index", np.rot90(skimage.data.astronaut()[270:, 260:]), top=2)
    assert names(answer)[0] == "astronaut.png"
    assert answer.matches[0].box == (256, 256, 256, 256)


def test_a_drawing_is_a_query(samples, command):
    queries = samples / "drawings" / "motorcycle" / "tourer.svg", samples / "drawings" / "cup" / "espresso.svg"
    _, printed, _ = command("search", "query", samples / "index", *queries, "--json", "--picture", samples / "a.png")
    motorcycle, cup = (json.loads(line)["matches"][0]["image"] for line in printed.splitlines())
    assert "motorcycle" in motorcycle
    assert cup.endswith("coffee.png")
    assert Image.open(samples / "a.png").width > 600


def test_strokes_are_a_query(tmp_path, samples):
    star = Image.fromarray(skimage.data.grass()[:300, :300]).convert("RGB")
    ImageDraw.Draw(star).polygon((np.transpose(doodle("star")[0]) * 1.4 + 150).ravel().tolist(), "gold")
    index = shutil.copy(samples / "index", tmp_path)
    search.index({"star": np.array(star), "grass": skimage.data.grass()}, index)
    assert names(search.query(index, doodle("star", 1))[0])[0] == "star"


def test_only_new_changed_and_gone_photos_are_touched(tmp_path, colours):
    photos = tmp_path / "photos"
    assert search.index(photos, colours) == search.IndexUpdate(added=0, removed=0, total=3)
    save(tmp_path / "more" / "red.png", stripes("red", "blue"))
    assert search.index(tmp_path / "more", colours) == search.IndexUpdate(added=1, removed=0, total=4)
    save(photos / "green.png", stripes("blue"))
    (photos / "blue.png").unlink()
    shutil.rmtree(tmp_path / "more")  # a folder that is not given may be on a drive that is not plugged in
    assert search.index(photos, colours) == search.IndexUpdate(added=1, removed=1, total=3, reused=1)
    assert names(search.query(colours, stripes("blue"))[0]) == ["green.png", "red.png", "red.png"]


@pytest.fixture
def embedded(colours, monkeypatch):
    """The photos that were embedded since `colours` was made."""
    seen, embed = [], indexing.embed_windows
    monkeypatch.setattr(indexing, "embed_windows", lambda *arguments: seen.append(arguments[0]) or embed(*arguments))
    return seen


def test_the_photos_of_an_empty_mount_point_come_back_without_being_computed(tmp_path, colours, embedded, command):
    photos = tmp_path / "photos"
    for seed, colour in enumerate(COLOURS, 1):
        save(photos / "drive" / f"{seed}.png", stripes(colour, "blue", seed=seed))
    command("search", "index", photos, "-o", colours)
    before = search.query(colours, stripes("red", "blue"))

    (photos / "drive").rename(tmp_path / "unplugged")
    (photos / "drive").mkdir()
    assert "took out 3" in "".join(command("search", "index", photos, "-o", colours)[1:])
    assert sorted(names(search.query(colours, stripes("red"))[0])) == ["blue.png", "green.png", "red.png"]

    shutil.copytree(tmp_path / "unplugged", photos / "drive", dirs_exist_ok=True)
    assert "3 known from before" in "".join(command("search", "index", photos, "-o", colours)[1:])
    assert (search.query(colours, stripes("red", "blue")), len(embedded)) == (before, 3)


def test_a_photo_is_known_by_its_content(tmp_path, colours, embedded, command):
    photos, tags = tmp_path / "photos", PngImagePlugin.PngInfo()
    tags.add_text("Keywords", "holiday")
    Image.fromarray(stripes("red")).save(photos / "red.png", pnginfo=tags)
    (photos / "green.png").chmod(0o600)
    assert "Indexed 0 photos." in "".join(command("search", "index", photos, "-o", colours)[1:])
    for old, new in (("green", "spare"), ("blue", "green"), ("spare", "blue")):
        (photos / f"{old}.png").rename(photos / f"{new}.png")
    assert command("search", "index", photos.rename(tmp_path / "moved"), "-o", colours)[0] == 0
    (result,) = search.query(colours, stripes("green"))
    assert (result.matches[0].image, len(result.matches), embedded) == (str(tmp_path / "moved" / "blue.png"), 3, [])


def test_a_copied_project_computes_nothing_and_finds_its_own_photos(
    tmp_path, tmp_path_factory, colours, embedded, command
):
    copy = shutil.copytree(tmp_path, tmp_path_factory.mktemp("elsewhere") / "copy")
    assert command("search", "index", copy / "photos", "-o", copy / "index")[0] == 0
    found = sorted(match.image for match in search.query(copy / "index", stripes("red"))[0].matches)
    assert (found, embedded) == (sorted(map(str, (copy / "photos").iterdir())), [])


@pytest.mark.parametrize("seed", range(3))
def test_after_any_changes_the_index_answers_as_a_new_one_does(tmp_path, colours, embedded, seed):
    random, photos = np.random.default_rng(seed), tmp_path / "photos"
    pictures, used = [stripes(one, other, seed=5) for one in COLOURS for other in COLOURS], set()
    for _ in range(12):
        chosen = {f"{name}.png": random.integers(len(pictures)) for name in random.choice(6, 4)}
        for path in photos.iterdir():
            path.unlink()
        for name, number in chosen.items():
            save(photos / name, pictures[number])
        embedded.clear()
        search.index(photos, colours)
        assert len(embedded) == sum(number not in used for number in chosen.values())
        used.update(chosen.values())
    search.index(photos, tmp_path / "new", network=str(tmp_path / "toy.json"))
    old, new = (search.query(index, pictures[1])[0].matches for index in (colours, tmp_path / "new"))
    assert set(old) == set(new)


def test_an_unreadable_query_keeps_its_line(tmp_path, colours, command):
    queries = tmp_path / "photos" / "red.png", tmp_path / "gone.png", tmp_path / "photos" / "blue.png"
    status, printed, errors = command("search", "query", colours, *queries, "--top", 1, "--json")
    found = [[match["image"] for match in json.loads(line)["matches"]] for line in printed.splitlines()]
    assert (status, found) == (3, [[str(queries[0])], [], [str(queries[2])]])
    assert "gone.png" in errors


def test_other_files_networks_and_versions_are_refused(tmp_path, colours):
    (theirs := tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(ToonfitError, match="not a toonfit search index"):
        search.index(tmp_path / "photos", theirs)
    assert theirs.read_text() == "mine"
    with pytest.raises(ToonfitError, match="was made with the network"):
        search.index(tmp_path / "photos", colours, network="resnet18")
    with closing(sqlite3.connect(colours)) as database:
        database.execute("PRAGMA user_version = 99")
    with pytest.raises(ToonfitError, match="newer toonfit"):
        search.query(colours, stripes("red"))


def test_a_damaged_index_gives_an_answer_or_a_clear_error(colours):
    answered = 0
    for data in damaged(colours.read_bytes(), 40):
        colours.write_bytes(data)
        with suppress(ToonfitError):
            answered += len(search.query(colours, stripes("red"), jobs=1))
    assert answered < 40


def test_the_scan_of_codes_finds_what_exact_search_finds(tmp_path):
    random = np.random.default_rng(0)
    photos = unit(random.standard_normal((1500, len(retrieval.WINDOWS), 64), np.float32))
    create_store(tmp_path / "index", NetworkSpec("", ""))
    with open_store(tmp_path / "index") as store:
        store.put(
            [
                (IndexedPhoto(str(number), Identity(str(number), ""), 1, 1), windows, windows)
                for number, windows in enumerate(photos)
            ]
        )
        for number in (0, 127, 128, 1023, 1499):
            query = unit(photos[number, [number % 14]] + 0.07 * random.standard_normal(64))
            nearest = store.nearest(query, 3)
            assert (
                store.name_and_size(int(nearest[0]))[0] == str((photos @ query[0]).max(axis=1).argmax()) == str(number)
            )
            np.testing.assert_allclose(store.vectors(nearest[:1], 64)[0], photos[number], atol=0.005)
