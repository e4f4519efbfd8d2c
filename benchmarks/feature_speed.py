"""Time each network against the publisher's implementation in torch: one picture at a time, on one core, in CPU time.

    python benchmarks/feature_speed.py --torch-python PYTHON

PYTHON is an interpreter that has torch, transformers and timm; it need not have toonfit. Ours is the 8-bit graph with
its preprocessing and no cache, and torch's is float32 in inference mode. Time does not depend on the weights' values,
so torch's are not downloaded.
"""

import argparse
import json
import subprocess
import sys
import time
import timeit
from collections.abc import Callable
from functools import partial

SIDE = 224
REPEATS = 7
NETWORKS = ("dinov2-small", "dinov2-base", "vgg16-fc7", "resnet18", "resnet50")


def milliseconds(function: Callable[[], object]) -> float:
    return 1000 * min(timeit.repeat(function, timer=time.process_time, repeat=REPEATS, number=1))


def in_torch(name: str) -> float:
    import timm
    import torch
    from transformers import Dinov2Config, Dinov2Model

    torch.set_num_threads(1)
    if name.startswith("dinov2"):
        heads = 6 if name.endswith("small") else 12
        model = Dinov2Model(Dinov2Config(image_size=518, hidden_size=64 * heads, num_attention_heads=heads))
    else:
        model = timm.create_model(name.partition("-")[0], num_classes=0)
    with torch.inference_mode():
        return milliseconds(partial(model.eval(), torch.rand(1, 3, SIDE, SIDE)))


def in_toonfit(name: str) -> float:
    import numpy as np

    from toonfit.recognition.networks.encoders import BUILT_IN

    image = np.random.default_rng(0).integers(256, size=(SIDE, SIDE, 3), dtype=np.uint8)
    return milliseconds(partial(BUILT_IN[name].load(None), image))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--torch-python", default=sys.executable)
    parser.add_argument("--torch-side", action="store_true", help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.torch_side:
        print(json.dumps({name: in_torch(name) for name in NETWORKS}))
        return
    theirs = json.loads(subprocess.check_output([given.torch_python, __file__, "--torch-side"]))
    print("| Network | toonfit, ms | torch, ms | Ratio |\n| --- | --- | --- | --- |")
    for name in NETWORKS:
        ours = in_toonfit(name)
        print(f"| `{name}` | {ours:.1f} | {theirs[name]:.1f} | {theirs[name] / ours:.1f} |")


if __name__ == "__main__":
    main()
