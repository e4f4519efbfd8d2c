"""Keeping an extractor's recent features in memory, so that each distinct picture is described once."""

import hashlib
import threading
from collections import OrderedDict

from toonfit.base.arrays import Pixels
from toonfit.features.maps import Extractor, FeatureMap

KEPT_BYTES = 400 << 20  # about 400 views: all that a few rounds of learning use


class MemoizedExtractor:
    """An extractor that keeps its latest features, up to `KEPT_BYTES`. Threads may share it."""

    def __init__(self, extractor: Extractor) -> None:
        self._extractor, self.spec = extractor, extractor.spec
        self._kept: OrderedDict[tuple[bytes, int], FeatureMap] = OrderedDict()
        self._bytes = 0
        self._lock = threading.Lock()

    def __call__(self, image: Pixels) -> FeatureMap:
        key = hashlib.sha256(image.tobytes()).digest(), len(image)
        with self._lock:
            if key in self._kept:
                self._kept.move_to_end(key)
                return self._kept[key]
        features = self._extractor(image)
        with self._lock:
            if key not in self._kept:
                self._kept[key] = features
                self._bytes += features.cells.nbytes
            while self._bytes > KEPT_BYTES:
                self._bytes -= self._kept.popitem(last=False)[1].cells.nbytes
        return features


def memoized(extractor: Extractor) -> Extractor:
    return extractor if isinstance(extractor, MemoizedExtractor) else MemoizedExtractor(extractor)
