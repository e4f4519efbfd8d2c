"""Write sam2.npz: the publisher's implementation's masks of a picture, for test_sam2.py.

It needs torch, transformers and scikit-image, in an environment of its own.
"""

from pathlib import Path

import numpy as np
import skimage.data
import torch
from transformers import Sam2Config, Sam2Model

NAME, REVISION = "facebook/sam2.1-hiera-tiny", "de431c4043854a71d8101e17995dfe596bf101a5"
SIDE = 448
# The astronaut by a box, and the helmet by a point on it and one beside it. 0 is outside, 1 inside, 2 and 3 a box.
PROMPTS = {"box": ([[15, 12], [365, 447]], [2, 3]), "points": ([[380, 400], [200, 330]], [1, 0])}
PROMPTS["mask"] = PROMPTS["box"]  # with START as well
START = np.pad(np.full((100, 70), 8, np.float32), ((12, 0), (12, 30)), constant_values=-8)

if __name__ == "__main__":
    config = Sam2Config.from_pretrained(NAME, revision=REVISION)
    config.prompt_encoder_config.image_size = SIDE
    config.vision_config.backbone_feature_sizes = [[SIDE // stride] * 2 for stride in (4, 8, 16)]
    model = Sam2Model.from_pretrained(NAME, revision=REVISION, config=config).eval()
    pixels = (skimage.data.astronaut()[:SIDE, :SIDE] / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)
    embeddings = model.get_image_embeddings(torch.tensor(pixels, dtype=torch.float32).permute(2, 0, 1)[None])
    arrays = {"start": START}
    for name, (points, labels) in PROMPTS.items():
        with torch.inference_mode():
            output = model(
                image_embeddings=embeddings,
                input_points=torch.tensor([[points]], dtype=torch.float32),
                input_labels=torch.tensor([[labels]]),
                input_masks=torch.tensor(START)[None, None] if name == "mask" else None,
            )
        arrays |= {
            f"{name}_points": (np.array(points) + 0.5) / SIDE,
            f"{name}_labels": np.array(labels),
            f"{name}_logits": output.pred_masks[0, 0, :, ::2, ::2].numpy().astype(np.float16),
            f"{name}_iou": output.iou_scores[0, 0].numpy(),
        }
    np.savez_compressed(Path(__file__).with_name("sam2.npz"), **arrays)
