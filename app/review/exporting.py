"""The endpoints that set scales, export, and hand out the exported files."""

from pathlib import Path
from tempfile import TemporaryDirectory

from flask import Blueprint, Response, request, send_file
from msgspec import Struct

from toonfit.base.errors import ToonfitError
from toonfit.exports import Format
from toonfit.exports.exporting import export
from toonfit.io.tables import write_table
from toonfit.pipeline.resources import Resources
from toonfit.review.routes import answer, body
from toonfit.store.catalogue import CatalogueCache, UnknownError
from toonfit.store.review_schema import StoredScaleBar
from toonfit.store.scale_bars import ScaleBars

MOST_FILES = 20  # that are offered for download; a format with a file for each photo is taken from its folder


class ScaleEdit(Struct):
    image: str
    bar: StoredScaleBar | None


class ExportRequest(Struct):
    format: Format
    named_only: bool = False
    scale: float | None = None  # for every photo
    own_scales: bool = False  # or else each photo's, from its bar


def export_routes(cache: CatalogueCache, resources: Resources) -> Blueprint:
    routes = Blueprint("exporting", __name__)
    offered: dict[str, Path] = {}  # the files of the latest export, which are all that can be fetched

    @routes.get("/export")
    def choices() -> Response:
        catalogue = cache.catalogue()
        named = any(model.named_order for model in catalogue.models.values())
        one_size = len({tuple(sorted(size)) for size in catalogue.sizes}) == 1
        scales = ScaleBars(catalogue).scales()
        return answer({"formats": list(Format), "scales": scales, "named": named, "one_size": one_size})

    @routes.post("/scale")
    def set_scale() -> Response:
        asked, bars = body(ScaleEdit), ScaleBars(cache.catalogue())
        bars.save(asked.image, asked.bar)
        return answer(bars.scales().get(asked.image))

    @routes.post("/export")
    def write() -> Response:
        asked = body(ExportRequest)
        with TemporaryDirectory() as scratch:
            table = Path(scratch, "scales.csv")
            write_table(table, ("image", "scale"), ScaleBars(cache.catalogue()).scales().items())
            scale = table if asked.own_scales else asked.scale
            try:
                done = export(cache.folder, asked.format, named_only=asked.named_only, scale=scale, jobs=resources.jobs)
            except ToonfitError as error:
                raise ToonfitError(str(error).replace(str(table), "Your measuring")) from None
        files = sorted(path for path in done.folder.glob("[!.]*") if path.is_file() and not path.is_symlink())
        offered.clear()
        offered.update({path.name: path.resolve() for path in files} if len(files) <= MOST_FILES else {})
        counts = {"photos": done.photos, "objects": done.objects, "left_out": len(done.left_out)}
        counts["partly_labelled"] = len(done.partly_labelled)
        return answer(
            counts | {"folder": str(done.folder.resolve()), "files": list(offered), "complete": done.complete}
        )

    @routes.get("/export/file")
    def download() -> Response:
        if (path := offered.get(request.args["name"])) is None:
            raise UnknownError("The latest export has no such file.")
        return send_file(path, "application/octet-stream", as_attachment=True)

    return routes
