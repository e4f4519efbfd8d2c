"""SAM 2.1 tiny (Ravi et al., 2024): a picture is encoded once, and each prompt is then decoded to masks."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from toonfit.base.arrays import Floats, Ints, Pixels, Points
from toonfit.features.network import Network, resampling
from toonfit.features.sam2_decoder import PADDING, build_decoder
from toonfit.features.sam2_encoder import POSITION_GRID, STRIDE, build_encoder
from toonfit.features.weights import Checkpoint

CHECKPOINT = Checkpoint(
    "facebook/sam2.1-hiera-tiny",
    "de431c4043854a71d8101e17995dfe596bf101a5",
    "48c14467e5cf9e51870511feb72c89688e82dd74523142c0538b663e193ac2a7",
    alternative="--fast does without this network",
)
TRAINED_CELLS = 64  # on the side of the embeddings that the decoder was trained on
TILE = 224  # pixels: the widest attention window. Sides that are multiples of it waste nothing on padding


@dataclass(frozen=True)
class ImageEmbedding:
    """The encoder's (rows, columns, channels) feature maps, by their stride in pixels."""

    stride_4: Floats
    stride_8: Floats
    stride_16: Floats


class Sam2:
    """The frozen network. Threads may share one instance. `quantized` computes mostly in 8 bits."""

    def __init__(self, weights: Path | None = None, quantized: bool = True) -> None:
        self._encoder = Network(CHECKPOINT, weights, build_encoder, quantized=quantized)
        self._decoder = Network(CHECKPOINT, weights, build_decoder, quantized=quantized)

    def encode(self, image: Pixels, cached: bool = False) -> ImageEmbedding:
        """Encode an RGB image whose sides are multiples of `TILE`, through the `output_cache` if `cached`."""
        height, width = image.shape[:2]
        if height % TILE or width % TILE or image.shape[2:] != (3,) or not image.size:
            raise ValueError(f"expected an RGB image whose sides are multiples of {TILE}, not shape {image.shape}")
        to_rows, to_columns = (resampling(side // STRIDE, POSITION_GRID) for side in (height, width))
        encoder = self._encoder.cached if cached else self._encoder
        return ImageEmbedding(*encoder(image=image[None], to_rows=to_rows, to_columns=to_columns))

    def decode(
        self,
        embedding: ImageEmbedding,
        points: Points,
        labels: Ints,
        mask: Floats | None = None,
        stretched: bool = True,
    ) -> tuple[Floats, Floats]:
        """Decode labelled points, given as shares of the image's width and height.

        `mask` is the logits of an earlier answer, which the network then improves. The publisher's positions are
        `stretched` over a picture of any size. Otherwise they keep their spacing in training, without which a point in
        a small picture goes astray.

        Returns four masks' logits, (4, rows, columns) at stride 4, and the IoU that the network predicts for each.
        The first is its one answer to a clear prompt, and the others its readings of an ambiguous one.
        """
        rows, columns, _ = embedding.stride_16.shape
        cells = (np.indices((rows, columns))[::-1].reshape(2, -1).T + 0.5) / (columns, rows)
        span = 1 if stretched else np.minimum(np.divide((columns, rows), TRAINED_CELLS), 1)
        logits, predicted = self._decoder(
            **vars(embedding),
            mask=np.asarray(np.zeros(embedding.stride_4.shape[:2]) if mask is None else mask, np.float32)[None, None],
            has_mask=np.array(mask is not None, np.float32),
            cells=np.asarray((2 * cells - 1) * span, np.float32),
            points=np.asarray((2 * np.vstack([points, (0, 0)]) - 1) * span, np.float32),
            labels=np.append(labels, PADDING).astype(np.int64),
        )
        return np.ascontiguousarray(logits.transpose(2, 0, 1)), predicted[0]
