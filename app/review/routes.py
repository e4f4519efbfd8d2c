"""The page's endpoints. Each decodes a request, calls one function and encodes its answer."""

from collections import Counter
from typing import TypeVar

import msgspec
from flask import Blueprint, Response, abort, request

from toonfit.base.errors import ToonfitError
from toonfit.pipeline.assistant import NO_CLICKS, Assistant, can_click
from toonfit.pipeline.drawing_edits import DrawingEdit
from toonfit.pipeline.feedback import Feedback
from toonfit.pipeline.photo_edits import PhotoEdit, Shown, edit_photo, undo_edit, view_of
from toonfit.pipeline.polygons import outline_of
from toonfit.review.background import BackgroundRelearner
from toonfit.review.pictures import as_jpeg, earlier_thumbnail, own_thumbnail, photo_pixels, reviewed_thumbnail
from toonfit.review.shapes import shapes_of
from toonfit.review.sketching import Confirmation, Query, Removal, Sketching
from toonfit.store.catalogue import CatalogueCache
from toonfit.store.replacement import can_go_back
from toonfit.store.results_schema import Point

T = TypeVar("T")


class Click(msgspec.Struct):
    image: str
    point: Point
    corner: Point | None = None


class Undo(msgspec.Struct):
    shown: Shown | None = None


def answer(value: object) -> Response:
    return Response(msgspec.json.encode(value), mimetype="application/json")


def body(kind: type[T]) -> T:
    if not request.is_json:
        abort(415, "The request must be JSON.")
    try:
        return msgspec.json.decode(request.get_data(), type=kind)
    except (ValueError, RecursionError, msgspec.MsgspecError) as error:
        abort(400, f"The request is malformed: {error}")


def photo_routes(cache: CatalogueCache, assistant: Assistant) -> Blueprint:
    routes = Blueprint("photos", __name__)

    @routes.get("/photos")
    def listing() -> Response:
        with cache.lock:
            catalogue = cache.catalogue(latest=True)
            run = {"folder": cache.folder.resolve().name, "complete": catalogue.results.manifest.complete}
            run["clicks"] = can_click(catalogue.models)
            rows = list(catalogue.rows())
        named = {label: list(model.named_order) for label, model in catalogue.models.items()}
        return answer(run | {"labels": list(named), "named": named, "total": len(catalogue), "rows": rows})

    @routes.get("/photo")
    def view() -> Response:
        with cache.lock:
            return answer(view_of(cache.catalogue(), request.args["image"]))

    @routes.post("/photo")
    def edit() -> Response:
        with cache.correcting() as catalogue:
            return answer(edit_photo(catalogue, body(PhotoEdit), assistant))

    @routes.post("/photo/opened")
    def opened() -> Response:
        catalogue = cache.catalogue()
        if can_click(catalogue.models):
            assistant.prepare(catalogue.path(body(str)))
        return answer({})

    @routes.post("/photo/preview")
    def preview() -> Response:
        """Send a click's outline at once, and save nothing. The edit follows, with the landmarks."""
        catalogue, click = cache.last_read(), body(Click)
        if not can_click(catalogue.models):
            raise ToonfitError(NO_CLICKS)
        return answer(outline_of(assistant.preview(catalogue.path(click.image), click.point, click.corner)))

    @routes.post("/photo/<any(undo, redo):step>")
    def undo(step: str) -> Response:
        with cache.correcting() as catalogue:
            image, view = undo_edit(catalogue, body(Undo).shown if request.data else None, redo=step == "redo")
        return answer({"image": image, "view": view})

    @routes.get("/photo.jpg")
    def picture() -> Response:
        return as_jpeg(photo_pixels(cache.catalogue(), request.args["image"], request.args.get("side", 1024, int)))

    @routes.get("/thumbnail.jpg")
    def thumbnail() -> Response:
        """Send the overlay as reviewed, or the model's own `of` "before" or "after" the latest relearning."""
        catalogue, image, of = cache.catalogue(), request.args["image"], request.args.get("of")
        if of is None:
            return as_jpeg(reviewed_thumbnail(catalogue, image))
        return as_jpeg((earlier_thumbnail if of == "before" else own_thumbnail)(catalogue, image))

    @routes.get("/shapes")
    def shapes() -> Response:
        return answer(shapes_of(cache.catalogue(), request.args["label"]))

    return routes


def drawing_routes(cache: CatalogueCache) -> Blueprint:
    routes = Blueprint("drawings", __name__)

    def shown(label: str) -> Response:
        drawings = Feedback.of(cache.catalogue()).drawings(label)
        views = [drawings.view(name) for name in drawings.names]
        return answer({"label": label, "drawings": views, "stranded": drawings.stranded_points()})

    @routes.get("/drawings")
    def listing() -> Response:
        return shown(request.args["label"])

    @routes.post("/drawings")
    def edit() -> Response:
        asked = body(DrawingEdit)
        with cache.lock:
            Feedback.of(cache.catalogue()).edit_drawings(asked)
        return shown(asked.label)

    @routes.post("/drawings/<any(undo, redo):step>")
    def undo(step: str) -> Response:
        with cache.lock:
            label, what = Feedback.of(cache.catalogue()).undo_drawings(redo=step == "redo") or (None, "")
        return answer({"label": label, "what": what})

    @routes.get("/drawing.jpg")
    def picture() -> Response:
        return as_jpeg(
            Feedback.of(cache.catalogue()).drawings(request.args["label"]).figure(request.args["name"]).image
        )

    return routes


def relearning_routes(cache: CatalogueCache, relearner: BackgroundRelearner) -> Blueprint:
    routes = Blueprint("relearning", __name__)

    @routes.get("/feedback")
    def feedback() -> Response:
        with cache.lock:
            catalogue = cache.catalogue()
            said = Feedback.of(catalogue)
            learned = said.review.corrections
            summary = {
                "verdicts": Counter(catalogue.verdicts.values()),
                "new_verdicts": bool(catalogue.verdicts or learned) and said.digest() != learned,
                "new_drawings": [label for label in said.models if said.is_unlearned(said.drawings(label))],
                "changes": said.review.changes if can_go_back(catalogue.results) else None,
            }
        return answer(summary)

    @routes.get("/relearn")
    def status() -> Response:
        return answer(relearner.status)

    @routes.get("/relearn/early.jpg")
    def early() -> Response:
        return Response(relearner.thumbnail(request.args["image"]), mimetype="image/jpeg")

    @routes.post("/relearn")
    def start() -> Response:
        relearner.start()
        return status()

    @routes.post("/relearn/stop")
    def stop() -> Response:
        relearner.stop()
        return status()

    @routes.post("/relearn/back")
    def back() -> Response:
        relearner.go_back()
        return status()

    return routes


def sketch_routes(sketching: Sketching) -> Blueprint:
    routes = Blueprint("sketching", __name__)

    @routes.get("/sketch")
    def sources() -> Response:
        return answer({"library": sketching.library is not None, "index": sketching.index is not None})

    @routes.post("/sketch")
    def matches() -> Response:
        return answer(sketching.matches(body(Query)))

    @routes.post("/sketch/confirm")
    def confirm() -> Response:
        sketching.confirm(body(Confirmation))
        return answer({})

    @routes.get("/sketch/examples")
    def examples() -> Response:
        return answer(sketching.examples(request.args["kind"], request.args["name"]))

    @routes.post("/sketch/remove")
    def remove() -> Response:
        sketching.remove(body(Removal))
        return answer({})

    @routes.get("/indexed.jpg")
    def picture() -> Response:
        return as_jpeg(sketching.thumbnail(request.args["name"]))

    return routes
