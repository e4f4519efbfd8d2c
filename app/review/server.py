"""The web application, and the server that runs it on loopback."""

import logging
import mimetypes
import secrets
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from flask import Blueprint, Flask, Response
from waitress import create_server, wasyncore
from werkzeug.exceptions import HTTPException

from toonfit.base.errors import ToonfitError
from toonfit.features.maps import FeatureKind
from toonfit.io.paths import StrPath
from toonfit.pipeline.assistant import Assistant
from toonfit.pipeline.photo_edits import StaleError
from toonfit.pipeline.project import Project
from toonfit.pipeline.resources import Resources
from toonfit.review.background import BackgroundRelearner
from toonfit.review.exporting import export_routes
from toonfit.review.guards import LOOPBACK, confine, refuse_other_sites
from toonfit.review.routes import answer, drawing_routes, photo_routes, relearning_routes, sketch_routes
from toonfit.review.sketching import Sketching
from toonfit.review.starting import start_routes
from toonfit.store.catalogue import CatalogueCache, UnknownError
from toonfit.store.results import open_results
from toonfit.viz.report import refresh_report

MAX_REQUEST_BYTES = 4 << 20  # some 200,000 points of outline
THREADS = 6  # as many as a browser has connections to one host
_STATUSES: dict[type[Exception], int] = {UnknownError: 404, StaleError: 409, ToonfitError: 400, OSError: 500}


@contextmanager
def serving(
    results: StrPath,
    *,
    photos: StrPath | None = None,
    features: FeatureKind = "deep",
    library: StrPath | None = None,
    index: StrPath | None = None,
    port: int = 0,
    weights: StrPath | None = None,
    seed: int = 0,
    jobs: int | None = None,
) -> Iterator[str]:
    """Serve the review page of a results folder while the block runs, and give its address.

    The address holds a random key, without which the machine's other users get nothing. Port 0 is any free one.
    With `photos`, the folder may be new: the page then starts a project on them, which learns with `features`.
    """
    project = None if photos is None else Project(photos, results, features)
    cache = CatalogueCache(project.folder if project else open_results(results).folder)
    if project is None:
        cache.catalogue()  # a damaged folder is told at the start
    resources, key = Resources(weights, seed, jobs), secrets.token_urlsafe(16)
    relearner, assistant = BackgroundRelearner(cache, resources), Assistant(resources)
    parts = [photo_routes(cache, assistant), drawing_routes(cache), relearning_routes(cache, relearner)]
    parts += [start_routes(project, cache, relearner, assistant), export_routes(cache, resources)]
    app = _application(key, [*parts, sketch_routes(Sketching(cache.folder, library, index, weights))])
    try:
        listener = socket.create_server((LOOPBACK, port))
    except OSError as error:
        raise ToonfitError(f"Cannot listen on port {port}: it is in use or reserved. Choose another.") from error
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # it warns whenever thumbnails wait their turn
    channels: dict[int, Any] = {}
    server = create_server(app, channels, sockets=[listener], threads=THREADS, max_request_body_size=MAX_REQUEST_BYTES)
    thread = threading.Thread(target=server.run, name="toonfit-review", daemon=True)
    thread.start()
    try:
        yield f"http://{LOOPBACK}:{listener.getsockname()[1]}/{key}/"
    finally:
        relearner.stop(wait=True)
        server.task_dispatcher.shutdown()
        assistant.close()
        # Its loop ends once it has no channels. Closing them there could close the trigger before it is pulled.
        left: dict[int, Any] = {}
        server.trigger.pull_trigger(lambda: left.update(channels.popitem() for _ in range(len(channels))))
        thread.join()
        wasyncore.close_all(left)
        with suppress(ToonfitError, OSError):  # the folder may have moved, and every change is saved anyway
            refresh_report(open_results(cache.folder))


def _application(key: str, parts: list[Blueprint]) -> Flask:
    mimetypes.add_type("text/javascript", ".js")  # some Windows registries say text/plain, and modules then fail
    app = Flask(__name__, static_url_path=f"/{key}/static")
    app.before_request(refuse_other_sites)
    app.after_request(confine)
    app.add_url_rule(f"/{key}/", "page", lambda: app.send_static_file("index.html"))
    for routes in parts:
        app.register_blueprint(routes, url_prefix=f"/{key}/api")
    app.register_error_handler(HTTPException, _refusal)
    for kind in _STATUSES:
        app.register_error_handler(kind, _refusal)
    return app


def _refusal(error: Exception) -> tuple[Response, int]:
    if isinstance(error, HTTPException):
        lost = "There is nothing here. Open the whole address that toonfit review printed."
        return answer({"error": lost if error.code == 404 else error.description}), error.code or 500
    status = next(status for kind, status in _STATUSES.items() if isinstance(error, kind))
    if isinstance(error, OSError) and error.filename:
        return answer({"error": f"Cannot use {error.filename}: {error.strerror}."}), status
    return answer({"error": str(error)}), status
