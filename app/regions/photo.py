"""One photo's regions."""

from dataclasses import dataclass

import numpy as np

from toonfit.base.arrays import Floats, Pixels
from toonfit.features.extractors import open_extractor
from toonfit.features.views import corners_of, extract_view, frame
from toonfit.io.arguments import whole_number
from toonfit.io.images import Picture, Source, read_photo
from toonfit.io.paths import StrPath, absolute
from toonfit.parallel import one_core_each
from toonfit.recognition import proposals
from toonfit.recognition.boxes import crop, in_pixels
from toonfit.recognition.networks.encoders import Encoder

DEFAULT_NETWORK = "dinov2-small"
DEFAULT_COUNT = 150
PHOTO_SIDE = 1024
CELLS = 900  # in the grid of features that guides the merging


@dataclass(frozen=True)
class Regions:
    """One photo's region proposals, best first. A small or plain photo may have fewer than were asked for."""

    width: int
    height: int
    relative_boxes: Floats  # (regions, 4) left, top, right and bottom, as shares of the photo
    features: Floats  # (regions, depth), each of unit length
    considered: int  # the proposals that these were chosen from

    @property
    def boxes(self) -> Floats:
        """(regions, 4) x, y, width and height, in pixels of the full-size upright photo."""
        return in_pixels(self.relative_boxes, self.width, self.height)


def propose(
    photo: Source, *, count: int = DEFAULT_COUNT, network: str | None = None, weights: StrPath | None = None
) -> Regions:
    """Propose regions in one photo and embed each, on one core. It writes nothing.

    Parameters
    ----------
    photo : path or image
        The photo.
    count : int
        The most regions to keep in a photo.
    network : str, optional
        The name of a built-in network, or the path of a JSON file that describes an ONNX file. The default is
        dinov2-small.
    weights : path, optional
        A folder that holds the network's weights, in place of a download.

    Returns
    -------
    Regions
        `boxes`, of shape (regions, 4), as x, y, width and height in pixels, and `features`, (regions, depth).

    Raises
    ------
    ToonfitError
        If the photo is unreadable, the network is unknown, or `count` is not a whole number from 1.

    Examples
    --------
    >>> from toonfit import regions
    >>> found = regions.propose("photos/coffee.png", count=3)
    >>> found.boxes.shape, found.features.shape
    ((3, 4), (3, 768))
    """
    with one_core_each:
        return RegionProposer(count, network, weights)(read_photo(photo, PHOTO_SIDE))


class RegionProposer:
    """Proposes and embeds regions, with networks that are opened once."""

    def __init__(self, count: int, network: str | None, weights: StrPath | None) -> None:
        self.count = whole_number(count, "count", 1)
        self.encoder = Encoder(network or DEFAULT_NETWORK, weights)
        self._extractor = open_extractor("deep", absolute(weights) if weights else None)

    def __call__(self, picture: Picture) -> Regions:
        pixels, proposed = picture.pixels, self.boxes(picture.pixels)
        features = np.array([self.encoder(crop(pixels, box), low_resolution=True) for box in proposed.boxes])
        return Regions(picture.width, picture.height, proposed.boxes, features, proposed.considered)

    def boxes(self, pixels: Pixels) -> proposals.Proposals:
        view = extract_view(pixels, frame(corners_of(pixels.shape), pixels.shape, CELLS), self._extractor)
        return proposals.propose(pixels, view.features.cells, self.count)
