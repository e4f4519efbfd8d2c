"""The editor in headless Chromium: no gesture loses work, or saves what was not meant. All share one server."""

import shutil
import threading
from dataclasses import replace

import numpy as np
import pytest
import shapely
from made_results import rectangle
from msgspec import structs
from PIL import Image, ImageDraw
from playwright.sync_api import expect
from reviewing import Client, Page, reviewed
from scenery import contents, fish_drawing

import toonfit
from toonfit import InstanceResult, LandmarkResult, PhotoResult
from toonfit.base.geometry import fill, iou, resample, rings_of, transform
from toonfit.io.images import read_photo
from toonfit.pipeline import assistant, drawing_edits, learner, locator, photo_edits
from toonfit.review import routes
from toonfit.review.server import serving
from toonfit.store.corrections import box_of
from toonfit.store.recording import Recording
from toonfit.store.result_lines import encode_result

BOXES = {"kite": (200, 170, 280, 200), "fish": (20, 20, 120, 100)}  # what is "found" in each photo, 300 pixels wide
LONG = "c/" + "specimen from the same long expedition " * 3 + "0017.png"
TIP = 232, 80
SHIFT = 30, 5  # of the fish in a photo, from where it is in its drawing
PLAIN = [(100, 400), (100, 300), (250, 290), (330, 180), (520, 180), (600, 290), (720, 310), (720, 400), (100, 400)]
may_finish = threading.Event()


def kite_drawing():
    image = Image.new("RGBA", (240, 160))
    ImageDraw.Draw(image).polygon([(10, 80), (60, 20), (110, 78), TIP, (110, 82), (60, 140)], "purple")
    return np.array(image)


def search(name, source, models, *_):
    """Find BOXES, with every landmark on their borders."""
    may_finish.wait()
    picture, instances = read_photo(source, 300), []
    for model in models:
        outline = [[(x * picture.scale[0], y * picture.scale[0]) for x, y in rectangle(*BOXES[model.label])]]
        points = resample(np.array(outline[0]), len(model.names)).round(2).tolist()
        flags = zip(model.names, points, model.on_contour.tolist(), strict=True)
        marks = [LandmarkResult(name, x, y, 0.8, on) for name, (x, y), on in flags]
        instances.append(InstanceResult(model.label, 0.9, False, box_of(outline), outline, marks))
    return PhotoResult(name, picture.width, picture.height, 0.9, None, instances), picture


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    root, fish = tmp_path_factory.mktemp("editor"), Image.fromarray(fish_drawing())
    (root / "photos" / "c").mkdir(parents=True)
    for shade, name in enumerate(["a.png", "b.png", LONG]):
        water = Image.new("RGB", (300, 210), (40, 90, 130 + shade))
        water.paste(fish, SHIFT, fish)
        water.save(root / "photos" / name)
    Image.new("L", (6300, 4410), 99).save(root / "photos" / "huge.jpg")
    (root / "photos" / "torn.jpg").write_bytes(b"\xff\xd8 not a photo")
    marks = {"1": {"nose": (20, 80), "eye": (55, 68)}}
    models = [
        toonfit.learn([fish_drawing(), fish_drawing(70)], name="fish", landmarks=marks, features="classic"),
        toonfit.learn([kite_drawing()], name="kite", features="classic"),
    ]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(locator, "search_photo", search)
        patch.setattr(learner, "retrain", lambda model, *_, **__: model)
        may_finish.set()
        toonfit.localize(root / "photos", models, root / "out")
        shutil.copytree(root / "out", root / "fresh")
        with serving(root / "out") as address:
            yield root, address


@pytest.fixture
def out(served):
    yield (out := served[0] / "out")
    may_finish.set()
    shutil.rmtree(out)
    shutil.copytree(served[0] / "fresh", out)


@pytest.fixture
def api(served, out):
    return Client(served[1])


@pytest.fixture
def page(browser, served, out):
    with Page(browser, served[1]) as page:
        assert page.photo == "a.png"
        yield page


def objects(out, image="a.png"):
    return reviewed(out)[image].result.instances


def shape(instance):
    [ring] = instance.outline
    return shapely.Polygon(ring)


def is_box(instance, *boxes):
    """Whether an outline is the union of some boxes, to within what a pointer can hit."""
    return shape(instance).hausdorff_distance(shapely.union_all([shapely.box(*box) for box in boxes])) < 0.6


def marks_of(instance):
    return {mark.name: (mark.x, mark.y) for mark in instance.landmarks}


def model_of(out, label):
    return toonfit.open_results(out).models()[label]


def on_drawing(page, out, label, point):
    """Where a point of a class's first drawing is on the screen."""
    figure = model_of(out, label).drawings[0].figure
    at = np.linalg.solve(figure.to_source[:, :2], np.subtract(point, figure.to_source[:, 2]))
    return page.on_picture("#drawing-stage", [at], figure.mask.shape[1])[0]


def found_instead(out, image, **fields):
    """Change what the model is said to have found in a photo."""
    results = [structs.replace(one, **fields) if one.image == image else one for one in toonfit.open_results(out)]
    (out / "results.jsonl").write_bytes(b"".join(map(encode_result, results)))


def candidate(ring, score):
    return InstanceResult("fish", score, False, box_of([ring]), [ring], [])


def relearn_behind(page, part):
    """Start a relearning, and open another part. Calling the result lets it end."""
    may_finish.clear()
    page.press("3")
    page.press("l")
    page.press(part)

    def finish():
        may_finish.set()
        expect(page("#toast")).to_contain_text("Relearning is done")
        page.settle()

    return finish


def test_an_objects_class_is_shown_changed_and_kept(page, out):
    expect(page("#object-class")).to_have_value("fish")
    page.click(240, 185)
    expect(page("#object-class")).to_have_value("kite")
    page.press("r")
    page.press("k")
    page.press(".", "o")
    page.drag(page.on_photo(rectangle(190, 120, 280, 200)))
    assert [one.label for one in objects(out)] == ["fish", "kite"]
    assert is_box(objects(out)[1], (190, 120, 280, 200))

    page("#object-class").select_option("fish")
    page.settle()
    assert [one.label for one in objects(out)] == ["fish", "fish"]
    assert tuple(marks_of(objects(out)[1])) == model_of(out, "fish").names
    page.press("n")
    page("#object-class").select_option("kite")  # of the next object
    page.drag(page.on_photo(rectangle(10, 150, 60, 200)))
    assert [one.label for one in objects(out)] == ["fish", "fish", "kite"]


def test_the_edit_in_hand_survives_escape_and_the_end_of_relearning(page, out):
    page.press("b")
    page.drag(page.on_photo(rectangle(100, 40, 150, 80)), midway=lambda: page.press("Escape"))
    assert is_box(objects(out)[0], BOXES["fish"], (100, 40, 150, 80))

    finish = relearn_behind(page, "2")
    page.press("+")
    zoomed, corners = page("#photo-stage > img").bounding_box(), rectangle(140, 50, 190, 70)
    for corner in corners[:2]:
        page.click(*corner)
    page.drag(page.on_photo([corners[2], (170, 70), corners[3]]), midway=finish)
    page.press("Enter")
    assert is_box(objects(out)[0], BOXES["fish"], (100, 40, 150, 80), (140, 50, 190, 70))
    assert page("#photo-stage > img").bounding_box() == zoomed

    finish = relearn_behind(page, "1")
    page.press("n")
    page.drag(page.on_pad("#drawing-pad", PLAIN))
    page("#toast").evaluate("(toast) => toast.replaceChildren()")
    finish()
    expect(page("#pad-dialog")).to_be_visible()
    assert page("#drawing-pad path").get_attribute("d").count("L") >= len(PLAIN)


def test_a_loop_beyond_the_photo_is_clipped_and_not_bent(page, out):
    page.press("-", "o")
    corners = [(-60, 100), (100, 20), (100, 180)]
    for corner in corners:
        page.click(*corner)
    page.press("Enter")
    assert shape(objects(out)[0]).hausdorff_distance(shapely.Polygon(corners) & shapely.box(0, 0, 300, 210)) < 0.6


def test_a_cut_on_a_huge_photo_leaves_the_rest_where_it_was(page, out):
    page.find("huge.jpg")
    before = objects(out, "huge.jpg")[0]
    page.press("e")
    page.drag(page.on_photo(rectangle(110, 50, 130, 60)))
    after = objects(out, "huge.jpg")[0]
    assert set(before.outline[0]) < set(after.outline[0])
    assert shape(before).area - shape(after).area == pytest.approx(100 * 21**2, rel=0.1)
    far = {name: at for name, at in marks_of(before).items() if at[0] < 100 * 21}
    assert far and far.items() <= marks_of(after).items()


def test_landmarks_are_registered_to_a_redrawn_outline(page, out):
    [ring] = rings_of(fish_drawing()[..., 3] > 0)
    page.press("o")
    page.drag(page.on_photo(resample(ring + SHIFT, 40)))
    fish = objects(out)[0]
    assert tuple(marks_of(fish)) == model_of(out, "fish").names
    assert max(shape(fish).boundary.distance(shapely.Point(m.x, m.y)) for m in fish.landmarks if m.on_contour) < 0.02
    assert marks_of(fish)["nose"] == pytest.approx(np.add((20, 80), SHIFT), abs=8)
    assert marks_of(fish)["eye"] == pytest.approx(np.add((55, 68), SHIFT), abs=8)


def test_a_verdict_is_given_once_and_on_what_was_seen(page, out):
    accept = page("button[data-key=a]").first
    accept.click()
    page.settle()  # the next photo is there before the second half of the double click
    page.tab.mouse.down(click_count=2)
    page.tab.mouse.up(click_count=2)
    page.settle()
    assert (page.photo, reviewed(out)["b.png"].verdict) == ("b.png", None)

    page.press("b")
    for corner in rectangle(100, 40, 150, 80):
        page.click(*corner)
    page.press("a", "j")
    expect(page("#toast")).to_contain_text("Close the loop")
    assert (page.photo, reviewed(out)["b.png"].verdict) == ("b.png", None)
    page.press("Enter")
    assert is_box(objects(out, "b.png")[0], BOXES["fish"], (100, 40, 150, 80))

    page.tab.evaluate(
        "for (const key of 'ax') document.body.dispatchEvent(new KeyboardEvent('keydown', {key, bubbles: true}))"
    )
    page.settle()
    assert [reviewed(out)[name].verdict for name in ("b.png", LONG)] == ["corrected", None]


def test_a_rejection_loses_no_work(page, out):
    page.press("r")
    page.press("k")
    page.press("b")
    page.drag(page.on_photo(rectangle(100, 40, 150, 80)))
    mended = objects(out)
    assert is_box(mended[0], BOXES["fish"], (100, 40, 150, 80))
    for key in "rka":
        page.press(key)
    assert (objects(out), reviewed(out)["a.png"].verdict) == (mended, "corrected")


def test_removing_the_last_object_says_what_follows_and_undo_says_what_it_undid(page, out):
    page.press("Delete")
    expect(page("#photo-notice")).to_be_hidden()
    page.press("Delete")
    expect(page("#photo-notice")).to_contain_text("counts as background")
    page.press("u", "u")
    expect(page("#toast")).to_have_text("Undid removing an object on a.png.")
    page.reload()
    page.press("y")
    expect(page("#toast")).to_have_text("Redid removing an object on a.png.")
    assert [one.label for one in objects(out)] == ["kite"]
    page.press("r")
    page.press("y")
    expect(page("#toast")).to_have_text("Nothing to redo.")


def test_a_loop_acts_on_the_object_under_it_or_is_refused(page, out):
    page.press("e")
    page.drag(page.on_photo(rectangle(260, 160, 290, 205)))
    assert is_box(objects(out)[0], BOXES["fish"]) and is_box(objects(out)[1], (200, 170, 260, 200))
    expect(page("#object-class")).to_have_value("kite")
    saved = contents(out)
    page.drag(page.on_photo(rectangle(150, 20, 190, 60)))
    expect(page("#toast")).to_contain_text("cuts nothing")
    expect(page("#saving")).to_have_text("Not saved")
    page.press("n")
    page.drag(page.on_photo([(150, 20), (170, 20), (190, 20), (160, 20)]))
    expect(page("#toast")).to_contain_text("encloses nothing")
    page.press("n")
    page.drag(page.on_photo([(150, 20), (152, 20), (152, 21.6), (150, 21.6)]))
    expect(page("#toast")).to_contain_text("too small")
    assert contents(out) == saved

    page.drag(page.on_photo([(150, 20), (190, 60), (190, 20), (150, 60)]))  # a figure of eight
    lobes = [shapely.Polygon(ring) for ring in objects(out)[2].outline]
    assert [lobe.area for lobe in lobes] == pytest.approx([400, 400], rel=0.05)


def test_a_plain_sketch_and_a_moved_point_are_learned(page, out, monkeypatch):
    monkeypatch.setattr("toonfit.landmarks.build.find_outliers", lambda figures, _: np.arange(len(figures)) == 2)
    page.press("1")
    page.drag([on_drawing(page, out, "fish", point) for point in [(55, 68), (100, 90)]])
    page.press("n")
    page.drag(page.on_pad("#drawing-pad", PLAIN))
    page.press("Enter")
    relearn_behind(page, "2")()
    model = model_of(out, "fish")
    assert {one.figure.name: one.used for one in model.drawings} == {"1": True, "2": True, "pad 1": True}
    for one in model.drawings[:2]:
        eye = transform(one.figure.to_source, one.landmarks[model.names.index("eye")])
        assert eye == pytest.approx((100, 90), abs=12)


def test_a_moved_point_replaces_the_guesses_that_version_1_stored_as_marks(out):
    model = model_of(out, "fish")
    old = [replace(one, figure=replace(one.figure, content=""), marked=model.named_order) for one in model.drawings]
    for examples, marked in [(old, ["1"]), ([replace(one, marked=("eye",)) for one in model.drawings], ["1", "2"])]:
        model = replace(model, examples=tuple(examples))
        drawings = drawing_edits.Drawings(model, drawing_edits.choices_in(model), drawing_edits.Choices())
        assert list(drawings.edited(drawing_edits.NamePoint("1", "eye", 99, 99)).points["eye"]) == marked


def test_a_name_stays_text_after_a_pan_and_a_sharp_tip_is_on_the_contour(page, out):
    page.press("1")
    page("#label").select_option("kite")
    page.press("n")
    page.drag(page.on_pad("#drawing-pad", PLAIN))
    page.press("Enter")
    page.press("k")
    page.tab.mouse.click(*on_drawing(page, out, "kite", TIP))
    page.tab.keyboard.type("sp")
    page.drag([(700, 200), (660, 180)])
    page.tab.keyboard.type("ur x")
    page.press("Enter")
    expect(page("#points")).to_contain_text("spur x")
    expect(page("#drawing-list figcaption")).to_have_text(["1", "pad 1"])
    page.press("u")
    expect(page("#toast")).to_have_text("Undid naming the point spur x.")
    page.press("u")
    expect(page("#toast")).to_have_text("Undid drawing pad 1.")
    page.press("y", "y")
    expect(page("#toast")).to_have_text("Redid naming the point spur x.")
    relearn_behind(page, "2")()
    model = model_of(out, "kite")
    assert model.on_contour[model.names.index("spur x")]


def test_named_points_lie_on_top_and_are_renamed_or_removed_one_by_one(page, api, out):
    api.edit("a.png", "landmark", object=0, name="nose", x=60, y=60)
    api.edit("a.png", "landmark", object=0, name="inner_1", x=60, y=60)
    page.reload()
    page.drag(page.on_photo([(60, 60), (80, 70)]))
    assert marks_of(objects(out)[0])["nose"] == pytest.approx((80, 70), abs=0.5)

    api.edit_drawings("point", drawing="2", name="eye", x=50, y=50)
    page.press("1")
    for point, name in [((55, 68), "pupil"), ((20, 80), "snout")]:
        page.tab.mouse.click(*on_drawing(page, out, "fish", point))
        page.tab.keyboard.type(name)
        page.press("Enter")
    expect(page("#toast")).to_contain_text("You have placed nose on photos")
    page.tab.mouse.click(*on_drawing(page, out, "fish", (55, 68)))
    page("#remove-point").click()
    page.settle()
    assert [list(one["points"]) for one in api("drawings", label="fish")["drawings"]] == [["nose"], ["pupil"]]


def test_a_renamed_point_keeps_its_place_in_the_order(api, out):
    api.edit_drawings("rename point", name="nose", to="snout")
    api.edit_drawings("point", drawing="2", name="belly", x=200, y=200)
    assert api.relearn()["state"] == "done"
    assert model_of(out, "fish").named_order == ("snout", "eye", "belly")


def test_one_photos_scale_is_not_taken_for_photos_of_other_sizes(page, api):
    api("scale", {"image": "a.png", "bar": {"ends": [(0, 0), (100, 0)], "length": 5}})
    page.press("7")
    page.press("e")
    expect(page("#toast")).to_contain_text("gives no scale for 3 of the photos")


def test_the_oddest_shape_is_the_farthest_from_the_mean_and_the_place_is_kept(page, api):
    for image, reach in [("b.png", 200), (LONG, 80)]:
        api.edit(image, "landmark", object=0, name="eye", x=20 + reach, y=20 + reach)
    page.press("4")
    page.press("j")
    expect(page("#peek")).to_contain_text("b.pngProcrustes distance 0.")
    page.press("Enter")
    expect(page("#photo-name")).to_have_text("b.png")
    page.press("4")
    expect(page("#peek")).to_contain_text("b.png")
    page.press("j")
    shapes = api("shapes", label="fish")
    second = np.argsort(-np.array(shapes["distances"]), kind="stable")[1]
    expect(page("#peek")).to_contain_text(shapes["objects"][second][0])


def test_the_queue_keeps_the_place_and_tells_photos_apart(page):
    assert page.queue() == ["a.png", "b.png", LONG, "huge.jpg"]
    expect(page("#tally")).to_have_text("0 of 4 photos reviewed. 1 unreadable.")
    name, room = (page(".entry").nth(2).locator(part).bounding_box() for part in ("bdi", "b"))
    assert name["x"] < room["x"] and name["x"] + name["width"] <= room["x"] + room["width"] + 1  # its end shows
    page.press("a")
    page.press("j")
    page.press("1")
    page("#label").select_option("kite")
    page.press("2")
    page.reload()
    assert (page.photo, page("#label").input_value()) == (LONG, "kite")
    page("#find").fill("a.png")
    page.settle()
    assert page.queue() == ["a.png"]


def test_a_moved_folder_is_named_in_plain_words(page, out):
    out.rename(moved := out.with_name("moved"))
    page.press("a")
    moved.rename(out)
    expect(page("#toast")).to_contain_text("was moved or deleted")


def test_a_phone_needs_no_sideways_scrolling_and_fingers_zoom_correct_and_accept(browser, served, out):
    with Page(browser, served[1], viewport={"width": 375, "height": 740}, has_touch=True) as page:
        for part in ["drawings", "relearn", "shapes", "sketch", "crops", "export", "photos"]:
            page(f"nav a[href='#{part}']").tap()
            page.settle()
            wider = "(all) => all.filter((one) => one.scrollWidth > one.clientWidth).map((one) => one.id)"
            assert page("html, main").evaluate_all(wider) == []
        fitted, touch = page("#photo-stage > img").bounding_box(), page.tab.context.new_cdp_session(page.tab)
        fingers = np.array(page.on_photo([(180, 130), (220, 130)]))
        middle = fingers.mean(axis=0)
        for kind, apart in [("Start", 20), ("Move", 30), ("Move", 40), ("End", 0)]:
            points = [{"x": x, "y": y} for x, y in middle + (fingers - middle) * apart / 20] if apart else []
            touch.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": points})
        page.settle()
        assert page("#photo-stage > img").bounding_box()["width"] == pytest.approx(2 * fitted["width"], rel=0.02)
        page.press("0")
        page("[data-tool=redraw]").tap()
        for corner in page.on_photo([*rectangle(40, 40, 200, 150), (40, 40)]):
            page.tab.touchscreen.tap(*corner)
        page.settle()
        page("#photos [data-key=a]").tap()
        expect(page("#photo-name")).to_have_text("b.png")
    assert objects(out)[0].box == pytest.approx((40, 40, 160, 110), abs=1.5)


def test_named_points_are_placed_in_turn_and_a_hidden_one_is_missing(page, out):
    page.press("p")
    expect(page("#tool-hint")).to_contain_text("nose:")
    expect(page("#photo-stage .loupe")).to_be_visible()
    page.click(50, 85)
    expect(page("#tool-hint")).to_contain_text("eye:")
    page.press("i")
    page.press("e")
    page.drag(page.on_photo(rectangle(100, 10, 130, 110)))
    marks = marks_of(objects(out)[0])
    assert marks["nose"] == pytest.approx((50, 85), abs=0.5) and "eye" not in marks
    expect(page("#photo-stage text")).to_have_text(["nose", "eye (hidden)"])
    page.press("]", "i")
    assert "eye" in marks_of(objects(out)[0])


def test_crops_are_confirmed_or_rejected_together(page, out):
    page.press("6")
    expect(page("#crop-grid button")).to_have_count(8)
    for wrong in (3, 4, 5):
        page("#crop-grid button").nth(wrong).click()
    page.press("a")
    said = [(one.verdict, [own.label for own in one.result.instances]) for one in reviewed(out).values()]
    both = "accepted", ["fish", "kite"]
    assert said == [both, ("corrected", ["fish"]), ("rejected", []), both, (None, [])]
    expect(page("#crop-grid button")).to_have_count(0)


def test_doubtful_candidates_bring_a_photo_forward_and_are_taken_with_a_click(browser, served, out):
    boxes = [(150, 20, 230, 70), (150, 90, 230, 140), (30, 30, 110, 90)]  # the last is part of the fish
    found_instead(out, LONG, doubtful=[candidate(rectangle(*box), 0.3) for box in boxes])
    with Page(browser, served[1]) as page:
        assert page.photo == LONG
        expect(page(".entry").first).to_contain_text("2 objects · 2 doubtful")
        page.tab.mouse.dblclick(*page.on_photo([(190, 45)])[0])
        page.settle()
        *_, taken = objects(out, LONG)
        assert len(objects(out, LONG)) == 3 and is_box(taken, boxes[0])
        assert tuple(marks_of(taken)) == model_of(out, "fish").names
        expect(page(".candidate")).to_have_count(1)
        page.press("u")
        expect(page(".candidate")).to_have_count(2)

        page.press("6")
        page("#crop-grid .doubtful").last.click()
        page.press("a")
    assert [one.box for one in objects(out, LONG)[2:]] == [(150, 90, 80, 50)]


def test_a_tray_is_edited_without_sending_saving_or_drawing_it_again(browser, served, out):
    marks = [structs.replace(mark, confidence=0.8) for mark in objects(out)[0].landmarks]
    squares = [rectangle(x, y, x + 5, y + 5) for y in range(10, 210, 8) for x in range(10, 290, 7)]
    found_instead(out, "a.png", instances=[structs.replace(candidate(one, 0.6), landmarks=marks) for one in squares])
    with Page(browser, served[1]) as page:
        page.press("Delete")
        saved, sizes = (out / "corrections.jsonl").stat().st_size, []
        page.tab.on("response", lambda sent: sent.request.method == "POST" and sizes.append(len(sent.body())))
        page("path[data-object='998']").evaluate("(path) => (window.last = path)")
        for x, y in [(12, 100), (82, 100)]:
            page.click(x, y)
            page.press("Delete")
        page.press("u")
        expect(page("#photo-stage .landmark")).to_have_count(0)  # they would hide so small an object
        page.press("f")
        expect(page("#photo-stage .landmark")).to_have_count(len(marks))
        assert page.tab.evaluate("last.isConnected && last.dataset.object") == "997"
        assert max(sizes) < saved / 100 and (out / "corrections.jsonl").stat().st_size < 1.01 * saved
        shown = page("#photo-stage path[data-object]:not(.chosen)").evaluate_all(
            "(all) => all.sort((a, b) => a.dataset.object - b.dataset.object).map((one) => one.getBBox().x)"
        )
    left = [one for one in squares[1:] if one[0] != (10, 98)]
    assert [one.outline[0] for one in objects(out)] == left and shown == [one[0][0] for one in left]


def test_relearning_shows_the_least_certain_unreviewed_photos_before_it_ends(page, api, out, monkeypatch):
    def slowly(recording, result, thumbnail):
        if result.image == "a.png":
            seen.wait(timeout=600)
        add(recording, result, thumbnail)

    seen, add = threading.Event(), Recording.add
    monkeypatch.setattr(Recording, "add", slowly)
    found_instead(out, "huge.jpg", instances=[], score=0.49)
    api.edit("a.png", "judge", verdict="accepted")
    page.press("3")
    page.press("l")
    try:
        expect(page("#early figure")).to_contain_text(["huge.jpgwith more objects", "b.pngas before", LONG])
        expect(page("#early img[alt=after]").first).to_have_js_property("naturalWidth", 400)
        assert objects(out, "huge.jpg") == []
    finally:
        seen.set()
    expect(page("#changes")).to_be_visible()
    expect(page("#early")).to_be_hidden()


def test_classic_models_open_no_network(api, monkeypatch):
    monkeypatch.setattr(assistant, "open_tracer", pytest.fail)
    api("photo/opened", "a.png")
    assert "Classic" in api("photo/preview", {"image": "a.png", "point": [120, 90]}, status=400)["error"]
    assert "Classic" in api.edit("a.png", "click", label="fish", point=[120, 90], status=400)["error"]


def test_clicks_outline_an_object_with_its_landmarks_and_mend_it(browser, served, api, out, monkeypatch):
    def mask():
        return fill(map(np.array, objects(out)[0].outline), (210, 300))

    for module in (routes, photo_edits):
        monkeypatch.setattr(module, "can_click", lambda _: True)
    true = fill([ring + SHIFT for ring in rings_of(fish_drawing()[..., 3] > 0)], (210, 300))
    seen, register = threading.Event(), assistant.Assistant.register
    monkeypatch.setattr(assistant.Assistant, "register", lambda *given: seen.wait(600) and register(*given))
    found_instead(out, "a.png", instances=[])
    with Page(browser, served[1] + "?image=a.png") as page:
        page.press("s")
        page.tab.mouse.dblclick(*page.on_photo([(125, 95)])[0])
        try:
            expect(page(".preview[d]")).to_have_count(2)  # neither waits for the landmarks
        finally:
            seen.set()
        page.settle()
        expect(page(".preview")).to_have_count(0)
        [fish] = objects(out)
        assert tuple(marks_of(fish)) == model_of(out, "fish").names
        page.press("m")
        for missed in [(225, 70), (148, 32)]:  # the tail and the fin are of another colour
            if not mask()[missed[::-1]]:
                page.click(*missed)
        assert iou(mask(), true) > 0.9

        api.edit("a.png", "lasso", object=0, ring=rectangle(100, 110, 150, 190), add=True)
        page.reload()
        page.press("m")
        page.click(125, 170)
        assert iou(mask(), true) > 0.9

        page.press("Delete")
        page.press("s")
        page.drag(page.on_photo([(255, 138), (47, 14)]))
        assert iou(mask(), true) > 0.9

        page.press("c")
        rough = [tuple(point) for point in resample(rings_of(true)[0], 12).round(1).tolist()]
        found_instead(out, "a.png", doubtful=[candidate(rough, 0.3)])
        page.reload()
        page.click(125, 95)
        assert iou(mask(), true) > 0.9 > iou(fill([np.array(rough)], true.shape), true)
