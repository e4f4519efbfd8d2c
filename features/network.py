"""Build an ONNX graph over published weights once, keep it in the cache, and run it."""

import functools
import hashlib
import inspect
import os
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import DTypeLike, NDArray

from toonfit.base.arrays import Floats
from toonfit.base.cache import cache_directory, keep, mark_used, prune
from toonfit.base.mapping import spare
from toonfit.features.output_cache import output_cache
from toonfit.features.weights import Checkpoint, load_tensors, local_file

OPSET = 17
IR_VERSION = 8
FUSED = "com.microsoft"  # the domain of onnxruntime's own operators
WEIGHT_LIMIT = 63  # without VNNI, x86 adds pairs of 8-bit products in 16 bits, which 7-bit weights cannot overflow


class Graph:
    """An ONNX graph in the making. Values go by name, and an array given as an operand becomes a constant."""

    def __init__(self) -> None:
        self._inputs: list[tuple[str, np.dtype[Any], Sequence[int | str]]] = []
        self._constants: dict[str, NDArray[Any]] = {}
        self._nodes: list[dict[str, Any]] = []

    def input(self, name: str, dtype: DTypeLike, shape: Sequence[int | str]) -> str:
        """Declare an input. A string in the shape is a size that varies."""
        self._inputs.append((name, np.dtype(dtype), shape))
        return name

    def add(self, operator: str, *operands: str | NDArray[Any], **attributes: Any) -> str:
        """Append an operator and return the name of its result. Floating-point constants become float32."""
        return self.add_several(1, operator, *operands, **attributes)[0]

    def add_several(self, count: int, operator: str, *operands: str | NDArray[Any], **attributes: Any) -> list[str]:
        """Append an operator that has `count` results."""
        inputs = [operand if isinstance(operand, str) else self._constant(operand) for operand in operands]
        name = f"{operator}_{len(self._nodes)}"
        results = [f"{name}.{index}" for index in range(count)]
        self._nodes.append({"op_type": operator, "inputs": inputs, "outputs": results, "name": name, **attributes})
        return results

    def linear(self, values: str, weight: Floats, bias: Floats, *, quantized: bool) -> str:
        """`values @ weight.T + bias`. When quantized, the values are rounded to 8 bits of their range in each call."""
        if not quantized:
            return self.add("Add", self.add("MatMul", values, weight.T), bias)
        integers, scales = quantize(weight)
        return self.add("DynamicQuantizeMatMul", values, integers.T, scales, "", bias, domain=FUSED)

    def serialize(self, outputs: Sequence[str]) -> bytes:
        """The ONNX file of the graph with these float32 outputs."""
        from onnx import TensorProto, helper, numpy_helper

        graph = helper.make_graph(
            [helper.make_node(**node) for node in self._nodes],
            "toonfit",
            [
                helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(dtype), shape)
                for name, dtype, shape in self._inputs
            ],
            [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs],
            [numpy_helper.from_array(array, name) for name, array in self._constants.items()],
        )
        opsets = [helper.make_opsetid("", OPSET), helper.make_opsetid(FUSED, 1)]
        return bytes(helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION).SerializeToString())

    def _constant(self, array: NDArray[Any]) -> str:
        name = f"constant_{len(self._constants)}"
        self._constants[name] = array.astype(np.float32) if array.dtype.kind == "f" else array
        return name


def quantize(weight: Floats) -> tuple[NDArray[np.int8], Floats]:
    """Round a weight to integers, with one scale for each output channel (the first axis)."""
    rows = weight.reshape(len(weight), -1)
    scales = np.maximum(np.abs(rows).max(axis=1) / WEIGHT_LIMIT, np.finfo(np.float32).tiny)
    return np.rint(rows / scales[:, None]).astype(np.int8).reshape(weight.shape), scales


@functools.cache
def resampling(size: int, trained: int) -> Floats:
    """Build the matrix that resamples one axis of a trained position grid, bicubically as the publishers do."""
    identity = np.eye(trained, dtype=np.float32)
    return np.asarray(cv2.resize(identity, (trained, size), interpolation=cv2.INTER_CUBIC), np.float32)


class Network:
    """A graph ready to run. Threads may share it and it survives a fork. A call uses one core, or any `spare` ones.

    `build(graph, tensors, **settings)` fills in the graph and returns its outputs. It is called only if the cache
    has no graph for this checkpoint, these settings and this version of the module that defines `build`.
    """

    def __init__(
        self, checkpoint: Checkpoint, weights: Path | None, build: Callable[..., Sequence[str]], **settings: object
    ) -> None:
        source = local_file(checkpoint, weights)

        def built() -> bytes:
            graph = Graph()
            return graph.serialize(build(graph, load_tensors(checkpoint, source), **settings))

        self._built = built
        self._path = _cache_path(checkpoint, build, settings)
        self._sessions: dict[tuple[int, int], Any] = {}
        self._opening = threading.Lock()
        if not self._path.exists():  # missing weights are reported now, and not at the first photo
            self._session()
        mark_used(self._path)

    def __call__(self, **inputs: NDArray[Any]) -> list[Floats]:
        outputs: list[Floats] = self._session().run(None, inputs)
        return outputs

    def cached(self, **inputs: NDArray[Any]) -> list[Floats]:
        """Call it through the `output_cache`."""
        return output_cache.fetch(self._path.name, inputs, lambda: self(**inputs))

    def _session(self) -> Any:
        cores = spare.get().network_threads
        key = cores, os.getpid() if cores > 1 else 0  # a session's threads do not survive a fork
        if key not in self._sessions:
            with self._opening:
                self._sessions[key] = self._sessions.get(key) or self._open(cores)
        return self._sessions[key]

    def _open(self, cores: int) -> Any:
        try:
            return open_session(str(self._path), cores)
        except Exception:  # not built yet, or damaged; onnxruntime's errors have no narrower base class
            content = self._built()
        for pattern in ("*.onnx", "*.partial"):
            prune(self._path.parent, pattern)
        keep(self._path, content)
        return open_session(content, cores)


def _cache_path(checkpoint: Checkpoint, build: Callable[..., Sequence[str]], settings: dict[str, object]) -> Path:
    key = hashlib.sha256(repr((checkpoint, build.__qualname__, sorted(settings.items()))).encode())
    for module in (__file__, inspect.getfile(build)):
        key.update(Path(module).read_bytes())
    return cache_directory() / f"{checkpoint.name}-{key.hexdigest()[:16]}.onnx"


def open_session(model: str | bytes, cores: int = 1) -> Any:
    # Left alone, onnxruntime reports on its use to its makers, from a thread of its own. It reads this on import.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.inter_op_num_threads = cores, 1
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # other processes may want the cores
    options.enable_mem_pattern = False  # it keeps a plan for every input shape, and photos come in endless shapes
    options.log_severity_level = 4  # errors reach us as exceptions
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
