import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from doodles import SHAPES, doodle, moved
from hypothesis import given, settings
from hypothesis import strategies as st
from made_results import mistyped, refusals
from PIL import Image, ImageDraw
from scenery import damaged
from scipy.spatial import KDTree
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from toy_network import save

from toonfit import Note, ToonfitError, sketch
from toonfit.recognition.sketches import albums, marqs, rendering
from toonfit.recognition.sketches.strokes import GRID, resampled
from toonfit.sketch.reading import MAX_POINTS, checked_strokes, read_sketches


@pytest.fixture
def library(tmp_path):
    lines = [json.dumps({"word": name, "drawing": doodle(name)}) for name in SHAPES]
    (tmp_path / "known.ndjson").write_text("\n".join(lines))
    sketch.add(tmp_path / "library", tmp_path / "known.ndjson")
    return tmp_path / "library"


def firsts(answers):
    return [answer.albums[0].album for answer in answers]


def features_of(strokes):
    return marqs.features(checked_strokes(strokes, "it"))


@pytest.mark.parametrize("method", ["network", "marqs"])
def test_one_example_is_found_at_any_size_angle_and_order(library, method):
    queries = [moved(doodle(name, seed), seed) for seed, name in enumerate(SHAPES)]
    assert firsts(sketch.query(library, queries, method=method)) == list(SHAPES)


def test_the_commands_attach_confirm_and_draw(tmp_path, library, command):
    (tmp_path / "trip").mkdir()
    (query := tmp_path / "query.ndjson").write_text(json.dumps({"drawing": doodle("fish", 1)}))
    assert "names no album" in command("sketch", "add", library, query)[2]
    assert "Did you mean 'fish'" in command("sketch", "confirm", library, query, "--album", "fsh")[2]
    assert command("sketch", "confirm", library, query, "--album", "fish")[0] == 0
    assert command("sketch", "add", library, query, "--album", "fish", "--attach", tmp_path / "trip")[0] == 0
    assert [album.examples for album in sketch.load(library).albums] == [1, 1, 2]
    _, printed, _ = command("sketch", "query", library, query, "--json", "--picture", tmp_path / "answer.png")
    best = json.loads(printed)["albums"][0]
    assert (best["album"], best["files"]) == ("fish", [str(tmp_path / "trip")])
    assert Image.open(tmp_path / "answer.png").width > 500


def test_repeating_add_does_not_double_the_examples(tmp_path, library, command):
    before = library.read_bytes()
    status, printed, errors = command("sketch", "add", library, tmp_path / "known.ndjson")
    assert (status, library.read_bytes()) == (0, before)
    assert "Added 0 examples, and left out 3" in printed + errors

    save(tmp_path / "house.png", pen_drawing("white", "black"))
    for album, counts in (("house", [2, 1, 1]), ("house", [2, 1, 1]), ("star", [2, 2, 1])):
        command("sketch", "add", library, tmp_path / "house.png", tmp_path / "house.png", "--album", album)
        assert [one.examples for one in sketch.load(library).albums] == counts


def test_a_confirmed_query_changes_the_answer(library):
    ladder = [[[0, 0], [0, 90]], [[30, 30], [0, 90]], *([[0, 30], [y, y]] for y in (20, 45, 70))]
    last = sketch.query(library, ladder)[0].albums[-1].album
    sketch.confirm(library, ladder, last)
    assert firsts(sketch.query(library, ladder)) == [last]


def test_adding_at_once_loses_nothing(tmp_path):
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda name: sketch.add(tmp_path / "library", doodle(name), name), SHAPES))
    assert {album.name for album in sketch.load(tmp_path / "library").albums} == set(SHAPES)


def test_a_pile_of_examples_keeps_its_size_and_its_mean():
    random = np.random.default_rng(0)
    centres = np.eye(3, 20)
    pile = centres[0] + random.normal(0, 0.1, (500, 20))
    centroids = albums.with_examples(albums.with_examples(None, pile[:100]), pile[100:])
    assert (len(centroids.counts), centroids.counts.sum()) == (albums.MAX_CENTROIDS, 500)
    np.testing.assert_allclose(np.average(centroids.means, axis=0, weights=centroids.counts), pile.mean(axis=0))
    rank = albums.AlbumRanker([centroids, *(albums.with_examples(None, centre[None]) for centre in centres[1:])])
    assert [rank(centre + random.normal(0, 0.1, (1, 20))).argmax() for centre in centres] == [0, 1, 2]


def test_marqs_features_of_known_figures():
    aspect, density, _, corners = features_of([[[0, 100, 100, 0, 0], [0, 0, 100, 100, 0]]])
    assert (aspect, corners) == (pytest.approx(1), 3)  # the stroke's ends are at the fourth
    turn = np.linspace(0, 2 * np.pi, 200)
    _, _, curvature, corners = features_of([[np.cos(turn).tolist(), np.sin(turn).tolist()]])
    assert (curvature, corners) == (pytest.approx(marqs.STEP / (GRID / 2), rel=0.05), 0)
    assert features_of([[[0, 3], [0, 4]]])[[0, 2, 3]] == pytest.approx(0, abs=1e-3)
    assert 1 < density * marqs.DENSITY_SIDE / (2 * np.sqrt(2)) < 2  # the pen's width in pixels, with its soft edge


@pytest.mark.parametrize("name", SHAPES)
def test_marqs_features_ignore_size_angle_and_order(name):
    for seed in range(5):
        np.testing.assert_allclose(
            features_of(moved(doodle(name, 1), seed))[:3], features_of(doodle(name, 1))[:3], 0.05
        )


def test_marqs_turns_to_a_linear_classifier_when_every_album_has_two_examples():
    random = np.random.default_rng(0)
    labels = np.arange(30) % 3
    examples = 9 + (labels[:, None] + random.normal(0, 1, (30, 4))) * (1, 0.1, 0.5, 1)
    oracle = LinearDiscriminantAnalysis().fit(examples, labels)
    for query in examples + 0.05:
        assert marqs.scores(query, examples, labels).argmax() == oracle.predict([query])[0]
    few = marqs.scores(np.ones(4), np.array([[1, 1, 1, 2], [1, 1, 1, 1], [4, 4, 4, 4]]), np.array([0, 1, 1]))
    np.testing.assert_allclose(few, [1 - 0.5 / 4, 1 - 0.75 / 2])


def pen_drawing(paper, ink, mode="RGB"):
    image = Image.new(mode, (900, 700), paper)
    for xs, ys in doodle("house"):
        ImageDraw.Draw(image).line([(400 + 3 * x, 300 + 3 * y) for x, y in zip(xs, ys, strict=True)], ink, 5)
    return np.array(image)


def photographed():
    light = np.linspace(0.5, 1, 900)[:, None] + np.random.default_rng(0).normal(0, 0.01, (700, 900, 1))
    return (pen_drawing("ivory", "navy") * light).clip(0, 255).astype(np.uint8)


FORMS = {
    "white.png": lambda: pen_drawing("white", "black"),
    "chalk.jpg": lambda: pen_drawing("darkgreen", "white"),
    "clear.png": lambda: pen_drawing(None, "white", "RGBA"),
    "paper.jpg": photographed,
    "lines.svg": lambda: (
        '<svg xmlns="http://www.w3.org/2000/svg" viewBox="-50 -90 300 200" fill="none" stroke="red">'
        + "".join(f'<polyline points="{" ".join(map(str, np.ravel(s, "F")))}"/>' for s in doodle("house"))
        + "</svg>"
    ),
    "times.ndjson": lambda: "\ufeff\r\n" + json.dumps({"drawing": [[x, y, x] for x, y in doodle("house")], "id": 1}),
}


@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_same_lines(tmp_path, name):
    content = FORMS[name]()
    if isinstance(content, str):
        (tmp_path / name).write_text(content, "utf-8")
    else:
        Image.fromarray(content).save(tmp_path / name)
    (read,) = read_sketches(tmp_path / name)
    ours, true = (
        np.concatenate([resampled(s, 4) for s in x]) for x in (read.strokes, checked_strokes(doodle("house"), ""))
    )
    assert max(KDTree(true).query(ours)[0].max(), KDTree(ours).query(true)[0].max()) < GRID / 30


def test_strokes_arrays_and_lists_of_them_are_told_apart():
    lists, arrays = doodle("house"), [np.transpose(stroke) for stroke in doodle("house")]
    picture = pen_drawing("white", "black")
    for one in (lists, arrays, picture):
        assert [len(list(read_sketches(given))) for given in (one, [one], [one, one])] == [1, 1, 2]
        assert not any(isinstance(read, Note) for read in read_sketches([one, one]))


@pytest.mark.parametrize(
    ("drawing", "cause"),
    [
        ([], "empty"),
        ([[[], []]], "empty"),
        ([[[5, 5], [5, 5]]], "empty"),
        (np.full((50, 50), 255, np.uint8), "empty"),
        (np.zeros((50, 50, 4), np.uint8), "empty"),
        ([[[1, 2], [1]]], "one length"),
        ([[[1, 2], [3, 4], [5, 6], [7, 8]]], "xs, ys"),
        ([[[1, np.nan], [1, 2]]], "number"),
        ([np.arange(2.0 * MAX_POINTS + 2).reshape(-1, 2)], "limit"),
    ],
)
def test_a_useless_sketch_is_refused_and_nothing_is_written(tmp_path, drawing, cause):
    with pytest.raises(ToonfitError, match=cause):
        sketch.add(tmp_path / "library", drawing, "album")
    assert not list(tmp_path.iterdir())


def test_an_empty_query_keeps_its_line(tmp_path, library, command):
    lines = [json.dumps({"drawing": drawing}) for drawing in ([], doodle("star"))]
    (tmp_path / "query.ndjson").write_text("\n".join(lines))
    status, printed, errors = command("sketch", "query", library, tmp_path / "query.ndjson", "--json", "--top", 1)
    assert [[one["album"] for one in json.loads(line)["albums"]] for line in printed.splitlines()] == [[], ["star"]]
    assert status == 3
    assert "line 1 is empty" in errors


def assert_usable_or_refused(drawing):
    outcomes = list(read_sketches(drawing))
    assert outcomes
    for outcome in outcomes:
        if isinstance(outcome, Note):
            assert outcome.unreadable
            assert "\n" not in outcome.text
        else:
            assert np.isfinite([*marqs.features(outcome.strokes), *rendering.line_directions(outcome.strokes)]).all()
            assert rendering.silhouette_image(outcome.strokes).any()


@pytest.mark.parametrize("name", ["times.ndjson", "lines.svg"])
def test_damaged_files_give_a_sketch_or_one_line(tmp_path, name):
    whole, count = FORMS[name]().encode(), 100 if name.endswith("json") else 10
    for data in (*damaged(whole, count), *mistyped(whole, count)):
        (tmp_path / name).write_bytes(data)
        assert_usable_or_refused(tmp_path / name)


NUMBERS = st.floats() | st.integers(-3, 3)
STROKES = st.lists(
    st.lists(st.tuples(NUMBERS, NUMBERS), min_size=1).map(lambda points: list(zip(*points, strict=True)))
)


@settings(derandomize=True, deadline=None, database=None, max_examples=150)
@given(STROKES | st.lists(st.recursive(NUMBERS | st.none(), st.lists, max_leaves=8)))
def test_any_nested_lists_give_a_sketch_or_one_line(drawing):
    assert_usable_or_refused(drawing)


def test_a_damaged_library_is_refused_in_one_line(library):
    assert refusals(library, lambda: sketch.load(library), count=80) > 20


def test_a_removed_example_leaves_the_library_as_if_it_had_never_been_added(command, tmp_path):
    roof, flag = np.array([(0, 60), (50, 0), (100, 60), (0, 60)]), np.array([(0, 99), (0, 0), (60, 20), (0, 40)])
    library = tmp_path / "my.library"
    [before] = sketch.add(library, [roof], "Camping").library.albums
    sketch.add(library, [flag], "Camping")
    sketch.add(library, [flag], "Golf")
    assert "no number 3" in command("sketch", "remove", library, "--album", "Camping", "--example", 3)[2]
    assert command("sketch", "remove", library, "--album", "Camping", "--example", -1)[0] == 0
    assert command("sketch", "remove", library, "--album", "Golf")[0] == 0
    assert "only album" in command("sketch", "remove", library, "--album", "Camping")[2]
    [after] = sketch.load(library).albums
    assert np.array_equal(after.points, before.points) and np.array_equal(after.features, before.features)
    assert after.centroids.counts.tolist() == before.centroids.counts.tolist()
    assert np.corrcoef(after.centroids.means.ravel(), before.centroids.means.ravel())[0, 1] > 0.98  # of rounded strokes
