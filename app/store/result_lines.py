"""Encoding and decoding the lines of results.jsonl."""

from collections.abc import Callable

import msgspec
from msgspec import UNSET

from toonfit.io.staging import is_inside
from toonfit.store.result_records import InstanceResult, LandmarkResult, PhotoResult
from toonfit.store.results_schema import StoredInstance, StoredLandmark, StoredResult, StoredResultHead

DAMAGE = (ValueError, RecursionError, msgspec.MsgspecError)  # what decoding a damaged line raises

Decoder = Callable[[bytes], PhotoResult]

_decode_line = msgspec.json.Decoder(StoredResult).decode
_decode_head = msgspec.json.Decoder(StoredResultHead).decode


def decode_result(line: bytes) -> PhotoResult:
    """Decode a line of results.jsonl. A damaged one raises one of DAMAGE."""
    one = _decode_line(line.decode("utf-8-sig"))
    _check_name(one.image)
    if (one.instances or one.withheld or one.doubtful) and not (one.width and one.height):
        raise ValueError("the photo has instances but no size")
    shown, *rest = (list(map(instance_from, stored or ())) for stored in (one.instances, one.withheld, one.doubtful))
    return PhotoResult(one.image, one.width, one.height, one.score, one.error, shown, one.stamp, one.content, *rest)


def decode_head(line: bytes) -> PhotoResult:
    """Decode a line as `decode_result` does, but leave out its size, outlines and landmarks."""
    one = _decode_head(line.decode("utf-8-sig"))
    _check_name(one.image)
    shown, *rest = (
        [InstanceResult(head.label, head.score, False, head.box, [], [], head.category) for head in heads]
        for heads in (one.instances, one.withheld, one.doubtful)
    )
    return PhotoResult(one.image, 0, 0, one.score, one.error, shown, one.stamp, one.content, *rest)


def _check_name(image: str) -> None:
    if not is_inside(image) or "\0" in image:
        raise ValueError("the image is outside the photo folder")


def encode_result(one: PhotoResult) -> bytes:
    shown, withheld, doubtful = (list(map(stored_instance, own)) for own in (one.instances, one.withheld, one.doubtful))
    fields = one.image, one.width, one.height, one.score, one.error, shown, one.stamp, one.content
    return msgspec.json.encode(StoredResult(*fields, withheld or UNSET, doubtful or UNSET)) + b"\n"


def instance_from(one: StoredInstance) -> InstanceResult:
    marks = [LandmarkResult(mark.name, mark.x, mark.y, mark.confidence, mark.on_contour) for mark in one.landmarks]
    return InstanceResult(
        one.label, one.score, one.mirrored, one.box, one.outline, marks, one.category, one.category_score
    )


def stored_instance(one: InstanceResult) -> StoredInstance:
    marks = [StoredLandmark(mark.name, mark.x, mark.y, mark.confidence, mark.on_contour) for mark in one.landmarks]
    return StoredInstance(
        one.label, one.score, one.mirrored, one.box, one.outline, marks, one.category, one.category_score
    )
