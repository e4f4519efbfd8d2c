"""Instance retrieval with spatial search over sub-windows, after Razavian et al. (2014)."""

import numpy as np
from numpy.typing import NDArray

from toonfit.base.arrays import Floats, Ints, Pixels
from toonfit.base.geometry import unit
from toonfit.recognition.boxes import crop
from toonfit.recognition.networks.encoders import Encoder

# Left, top, right and bottom, as shares of the picture: the whole, then 4 and 9 windows that overlap by half.
WINDOWS = np.array(
    [
        (left / (level + 1), top / (level + 1), (left + 2) / (level + 1), (top + 2) / (level + 1))
        for level in (1, 2, 3)
        for top in range(level)
        for left in range(level)
    ]
)
CODE_BITS = 256  # for each window, in the scan of the whole index
CODE_BYTES = len(WINDOWS) * CODE_BITS // 8
PLAIN_RANGE, PLAIN_SHARE = 6, 0.7  # JPEG noise, and the border that is left when a drawing touches its frame
WINDOW_PENALTY = 0.15  # some window of nearly any photo is a little like a drawing
SHORTLIST = 500  # photos that the scan passes on to be scored exactly


def embed_windows(image: Pixels, encoder: Encoder) -> Floats:
    """Embed each of `WINDOWS` as a unit vector."""
    return np.array(
        [encoder(part, low_resolution=number > 0) for number, part in enumerate(crop(image, box) for box in WINDOWS)]
    )


def embed_variants(image: Pixels, encoder: Encoder) -> Floats:
    """Embed the whole query at a window's resolution, and at each of its three other quarter turns."""
    return np.array([encoder(image, low_resolution=True), *(encoder(np.rot90(image, turns)) for turns in (1, 2, 3))])


def match(wholes: Floats, parts: Floats, photos: Floats) -> tuple[Floats, Ints]:
    """Score each photo's similarity to a query, and find the window that is most like the whole query.

    `photos` is (photos, windows, depth). Half of the score is the whole query's best match in any window. The other
    half is the mean of the best match of each of the query's `parts`.
    """
    similarities = photos @ np.concatenate([wholes, parts]).T
    of_whole, of_parts = similarities[..., : len(wholes)].max(axis=2), similarities[..., len(wholes) :].max(axis=1)
    return (of_whole.max(axis=1) + of_parts.mean(axis=1)) / 2, of_whole.argmax(axis=1)


def has_plain_background(image: Pixels) -> bool:
    """Tell whether a picture's border is of one colour, as a drawing's is. Then its context says nothing."""
    border = np.concatenate([image[0], image[-1], image[:, 0], image[:, -1]])
    return bool(np.mean(np.abs(border - np.median(border, axis=0)).max(axis=1) <= PLAIN_RANGE) >= PLAIN_SHARE)


def match_subject(subject: Floats, photos: Floats) -> tuple[Floats, Ints]:
    """Score as `match` does, by the subject embedding alone. A window counts only if it clearly beats the whole."""
    similarities = photos @ subject
    similarities[:, 1:] -= WINDOW_PENALTY
    return similarities.max(axis=1), similarities.argmax(axis=1)


def to_bytes(vectors: Floats) -> bytes:
    """Quantise unit vectors to 8 bits. Their lengths are not kept, since `from_bytes` makes them 1 again."""
    peaks = np.maximum(np.abs(vectors).max(axis=-1, keepdims=True), 1e-9)
    return bytes(np.rint(vectors * (127 / peaks)).astype(np.int8).tobytes())


def from_bytes(data: bytes, depth: int) -> Floats:
    return unit(np.frombuffer(data, np.int8).reshape(-1, len(WINDOWS), depth).astype(np.float32))


class HyperplaneHasher:
    """Locality-sensitive hashing: each bit says on which side of a fixed random hyperplane a vector lies."""

    def __init__(self, depth: int) -> None:
        # Stored codes depend on these planes. Only the legacy generator promises the same numbers for ever.
        planes = np.random.RandomState(0).standard_normal((depth, CODE_BITS)).astype(np.float32)
        self._planes = planes - planes.mean(axis=0)  # blind to what rectified features all share

    def __call__(self, vectors: Floats) -> bytes:
        return np.packbits(vectors @ self._planes > 0, axis=-1).tobytes()


def hamming_distances(queries: bytes, photos: bytes) -> Ints:
    """Give each photo's least Hamming distance between the code of any of its windows and any of the queries'."""
    # One row for each word of a code keeps every step a pass over contiguous memory.
    windows = np.ascontiguousarray(_words(photos).T)
    least = np.full(windows.shape[1], CODE_BITS, np.uint16)
    for query in _words(queries):
        np.minimum(least, np.bitwise_count(windows ^ query[:, None]).sum(axis=0, dtype=np.uint16), out=least)
    distances: Ints = np.ascontiguousarray(least.reshape(-1, len(WINDOWS)).T).min(axis=0)
    return distances


def _words(codes: bytes) -> NDArray[np.uint64]:
    return np.frombuffer(codes, np.uint64).reshape(-1, CODE_BITS // 64)
