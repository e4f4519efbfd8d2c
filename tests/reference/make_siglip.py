"""Write siglip.npy with the publisher's implementation. Needs torch and transformers, but not toonfit."""

from pathlib import Path

import numpy as np
import torch
from transformers import SiglipVisionModel

NAME, REVISION = "google/siglip-base-patch16-224", "7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed"

image = np.random.default_rng(0).integers(256, size=(8, 7, 3), dtype=np.uint8).repeat(28, axis=0).repeat(32, axis=1)
model = SiglipVisionModel.from_pretrained(NAME, revision=REVISION).eval()
with torch.inference_mode():
    embedding = model(torch.tensor(image).permute(2, 0, 1)[None] / 127.5 - 1).pooler_output[0]
np.save(Path(__file__).with_name("siglip.npy"), embedding.numpy())
