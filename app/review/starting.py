"""The endpoints of a project that has no results yet."""

from functools import partial

from flask import Blueprint, Response, request

from toonfit.base.errors import ToonfitError
from toonfit.io.images import read_photo
from toonfit.pipeline.assistant import NO_CLICKS, Assistant
from toonfit.pipeline.learning import as_label
from toonfit.pipeline.polygons import outline_of
from toonfit.pipeline.project import ExampleEdit, Project
from toonfit.review.background import BackgroundRelearner
from toonfit.review.pictures import LARGEST_SIDE, as_jpeg
from toonfit.review.routes import Click, answer, body
from toonfit.store.catalogue import CatalogueCache
from toonfit.store.replacement import results_in


def start_routes(
    project: Project | None, cache: CatalogueCache, relearner: BackgroundRelearner, assistant: Assistant
) -> Blueprint:
    routes = Blueprint("starting", __name__)

    @routes.get("/start")
    def view() -> Response:
        """Send the project, or null once there are results. Those of a run that was cut short do not count."""
        status, results = relearner.status, results_in(cache.folder)
        arriving = (status.state, status.stage) == ("running", "Localizing")
        return answer(project.view() if project and not (results and (results.manifest.complete or arriving)) else None)

    if project is None:
        return routes

    @routes.get("/start/photo")
    def photo() -> Response:
        result = project.photo(request.args["image"])
        if project.clicks:
            assistant.prepare(project.path(result.image))
        return answer(result)

    @routes.post("/start/photo")
    def edit() -> Response:
        asked = body(ExampleEdit)
        with cache.lock:
            project.edit(asked, assistant)
        return answer(project.photo(asked.image))

    @routes.post("/start/preview")
    def preview() -> Response:
        click = body(Click)
        if not project.clicks:
            raise ToonfitError(NO_CLICKS)
        return answer(outline_of(assistant.preview(project.path(click.image), click.point, click.corner)))

    @routes.post("/start/<any(undo, redo):step>")
    def undo(step: str) -> Response:
        return answer(project.undo(redo=step == "redo"))

    @routes.get("/start/photo.jpg")
    def picture() -> Response:
        side = min(max(request.args.get("side", LARGEST_SIDE, int), 1), LARGEST_SIDE)
        return as_jpeg(read_photo(project.path(request.args["image"]), side).pixels)

    @routes.put("/start/drawing")
    def add_drawing() -> Response:
        project.add_drawing(request.args["name"], request.get_data())
        return answer({})

    @routes.post("/start/drawing/remove")
    def remove_drawing() -> Response:
        project.remove_drawing(body(str))
        return answer({})

    @routes.post("/start/learn")
    def learn() -> Response:
        relearner.start(partial(project.learn, as_label(body(str))))
        return answer(relearner.status)

    return routes
