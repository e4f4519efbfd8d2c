"""Writing the regions of many photos to a folder."""

import io
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec
import numpy as np

from toonfit.base.errors import ToonfitError
from toonfit.io.files import write_bytes
from toonfit.io.images import UnreadableError, read_photo
from toonfit.io.inputs import Named, Sources, named, without_notes
from toonfit.io.listing import find_photos
from toonfit.io.output_folder import published_folder
from toonfit.io.paths import StrPath
from toonfit.parallel import workers
from toonfit.progress import Note, Notify, Progress, log_note, silent, tracked
from toonfit.recognition.boxes import crop
from toonfit.recognition.mining import mine
from toonfit.recognition.networks.encoders import NetworkSpec
from toonfit.regions.photo import DEFAULT_COUNT, PHOTO_SIDE, RegionProposer, Regions
from toonfit.regions.pictures import draw_boxes, draw_filters, draw_layers
from toonfit.regions.schema import REGIONS_VERSION, StoredRecurringRegion, StoredRegions, StoredRegionsSummary
from toonfit.store.network_schema import StoredNetwork
from toonfit.viz.overlay import Canvas
from toonfit.viz.sheets import MOST_COLUMNS, Tile, write_sheet

MINED_VALUES = 1 << 27  # of features held for mining: 1,100 photos by default. Past it, an even sample is mined


@dataclass(frozen=True)
class RecurringRegion:
    """A member of a cluster of similar regions."""

    image: str
    region: int  # its row in the photo's boxes and features
    box: list[float]
    score: float


@dataclass(frozen=True)
class RegionsSummary:
    """What `write` wrote: the counts of photos and regions, and the clusters that recur."""

    photos: int
    regions: int
    recurring: list[list[RecurringRegion]]  # the groups that recur most, each with its most typical member first


def write(
    photos: Sources,
    output: StrPath,
    *,
    count: int = DEFAULT_COUNT,
    draw_network: bool = False,
    network: str | None = None,
    weights: StrPath | None = None,
    jobs: int | None = None,
    progress: Progress = silent,
    notify: Notify = log_note,
) -> RegionsSummary:
    """Write each photo's region proposals and their embeddings to a folder, and mine the regions that recur.

    Parameters
    ----------
    photos : path, image, or a list or mapping of them
        Files, folders or images.
    output : path
        The folder to write. An earlier run's files there are replaced.
    count : int
        The most regions to keep in a photo.
    draw_network : bool
        Also draw the first layer's filters, and each photo's feature maps and first region's embedding.
    network : str, optional
        The name of a built-in network, or the path of a JSON file that describes an ONNX file. The default is
        dinov2-small.
    weights : path, optional
        A folder that holds the network's weights, in place of a download.
    jobs : int, optional
        The number of threads. The default is one for each core.
    progress : callable, optional
        Called as ``progress(stage, done, total)``.
    notify : callable, optional
        Called with each `Note`, such as that of an unreadable file. The default logs a warning.

    Returns
    -------
    RegionsSummary
        The counts of photos and regions, and the clusters that recur.

    Raises
    ------
    ToonfitError
        If no photo can be read, or `output` holds files that toonfit did not make or that were changed.

    Examples
    --------
    >>> from toonfit import regions
    >>> summary = regions.write("photos/coffee.png", "regions", count=3)
    >>> summary.photos, summary.regions
    (1, 3)
    """
    listed = named(photos, find_photos, apart=output, notify=notify)
    proposer = RegionProposer(count, network, weights)
    with published_folder(output, "regions") as folder, workers(jobs) as map_fn:

        def describe(numbered: tuple[int, str]) -> tuple[str, str, Regions] | Note:
            stem, name = f"{numbered[0]:06}", numbered[1]
            try:
                picture = read_photo(listed.source(name), PHOTO_SIDE)
            except UnreadableError as error:
                return Note(str(error), unreadable=True)
            regions, matrix = proposer(picture), io.BytesIO()
            np.save(matrix, regions.features, allow_pickle=False)
            write_bytes(folder / "features" / f"{stem}.npy", matrix.getvalue(), durable=False)
            write_bytes(
                folder / "pictures" / f"{stem}.jpg", draw_boxes(Canvas.of(picture, 640), regions), durable=False
            )
            return name, stem, regions

        if draw_network:
            draw_filters(folder / "filters.png", proposer.encoder)
        outcomes = tracked(map_fn(describe, enumerate(listed.names, 1)), progress, "Proposing", len(listed.names))
        sample, done, total = list[tuple[str, Regions]](), 0, 0
        with (folder / "regions.jsonl").open("wb") as table:
            for name, stem, regions in without_notes(outcomes, notify):
                table.write(_line(name, stem, regions))
                if draw_network:
                    pixels = read_photo(listed.source(name), PHOTO_SIDE).pixels
                    draw_layers(folder / "pictures" / f"{stem}-network.png", pixels, regions, proposer.encoder)
                if done % -(-len(listed.names) * proposer.count * regions.features.shape[1] // MINED_VALUES) == 0:
                    sample.append((name, replace(regions, features=regions.features.astype(np.float16))))
                done, total = done + 1, total + len(regions.features)
        if not done:
            raise ToonfitError("No photo can be read.")
        if len(sample) < done:
            notify(Note(f"Mining an even sample of {len(sample):,} of the {done:,} photos."))
        recurring = _recurring(sample, listed, folder / "recurring.png")
        write_bytes(folder / "summary.json", _summary_json(proposer.encoder.spec, recurring))
    return RegionsSummary(done, total, recurring)


def _line(name: str, stem: str, regions: Regions) -> bytes:
    files = f"features/{stem}.npy", f"pictures/{stem}.jpg"
    stored = StoredRegions(name, regions.width, regions.height, *files, regions.considered, regions.boxes.tolist())
    return msgspec.json.encode(stored) + b"\n"


def _summary_json(network: NetworkSpec, recurring: list[list[RecurringRegion]]) -> bytes:
    clusters = [
        [StoredRecurringRegion(one.image, one.region, one.box, one.score) for one in some] for some in recurring
    ]
    stored = StoredRegionsSummary(REGIONS_VERSION, StoredNetwork(network.name, network.revision), clusters)
    return msgspec.json.format(msgspec.json.encode(stored)) + b"\n"


def _recurring(sample: Sequence[tuple[str, Regions]], listed: Named, picture: Path) -> list[list[RecurringRegion]]:
    def tile(member: RecurringRegion) -> Tile:
        pixels = read_photo(listed.source(member.image), PHOTO_SIDE).pixels
        return Tile(
            crop(pixels, by_name[member.image].relative_boxes[member.region]), f"{member.score:.2f}\n{member.image}"
        )

    by_name = dict(sample)
    groups = [
        [
            RecurringRegion(sample[photo][0], region, sample[photo][1].boxes[region].tolist(), round(score, 4))
            for photo, region, score in zip(*(a.tolist() for a in (g.photos, g.regions, g.similarities)), strict=True)
        ]
        for g in mine([one.relative_boxes for _, one in sample], [one.features for _, one in sample])
    ]
    if groups:
        write_sheet(picture, [list(map(tile, group[:MOST_COLUMNS])) for group in groups])
    return groups
