"""Print the yardstick: the seconds that one photo spends in the image encoders of GF-SAM, the best one-shot peer.

They are SAM ViT-B at 1024 pixels and DINOv2-base at 518, smaller than GF-SAM's defaults and without its prompting and
decoding, so the peer is slower still. Random weights take as long as trained ones. Needs torch and transformers.
"""

import timeit

import torch
import transformers


def main() -> None:
    sam = transformers.SamVisionModel(transformers.SamVisionConfig()).eval()
    dinov2 = transformers.Dinov2Model(transformers.Dinov2Config(image_size=518)).eval()
    large, small = torch.rand(1, 3, 1024, 1024), torch.rand(1, 3, 518, 518)
    with torch.inference_mode():
        print(min(timeit.repeat(lambda: (sam(large), dinov2(small)), number=1, repeat=2)))


if __name__ == "__main__":
    main()
