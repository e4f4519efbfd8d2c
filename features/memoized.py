"""Keeping a network's recent answers, so that each distinct picture is described once."""

import hashlib
import threading
from collections import OrderedDict
from collections.abc import Callable
from typing import Generic, TypeVar

from toonfit.base.arrays import Pixels
from toonfit.features.maps import Extractor, FeatureMap

Answer = TypeVar("Answer")

KEPT_BYTES = 400 << 20  # about 400 views: all that a few rounds of learning use


class Memo(Generic[Answer]):
    """A function of a picture that keeps its latest answers, up to `KEPT_BYTES`. Threads may share it."""

    def __init__(self, function: Callable[[Pixels], Answer], bytes_of: Callable[[Answer], int]) -> None:
        self._function, self._bytes_of = function, bytes_of
        self._kept: OrderedDict[tuple[bytes, int], Answer] = OrderedDict()
        self._bytes = 0
        self._lock = threading.Lock()

    def __call__(self, image: Pixels) -> Answer:
        key = hashlib.sha256(image.tobytes()).digest(), len(image)
        with self._lock:
            if key in self._kept:
                self._kept.move_to_end(key)
                return self._kept[key]
        answer = self._function(image)
        with self._lock:
            if key not in self._kept:
                self._kept[key] = answer
                self._bytes += self._bytes_of(answer)
            while self._bytes > KEPT_BYTES:
                self._bytes -= self._bytes_of(self._kept.popitem(last=False)[1])
        return answer


class MemoizedExtractor(Memo[FeatureMap]):
    def __init__(self, extractor: Extractor) -> None:
        super().__init__(extractor, lambda features: features.cells.nbytes)
        self.spec = extractor.spec


def memoized(extractor: Extractor) -> Extractor:
    return extractor if isinstance(extractor, MemoizedExtractor) else MemoizedExtractor(extractor)
