"""Regenerate dinov2.npz with the publisher's implementation. Needs torch and transformers, but not toonfit."""

from pathlib import Path

import numpy as np
import torch
from transformers import Dinov2Model

REVISIONS = {"small": "ed25f3a31f01632728cabb09d1542f84ab7b0056", "base": "f9e44c814b77203eaa57a6bdbbd535f21ede1415"}
BLOCKS = (9, 12)

rng = np.random.default_rng(0)
tiles = rng.integers(200, size=(7, 14, 3)).repeat(6, axis=0).repeat(5, axis=1)
image = (tiles + rng.integers(56, size=tiles.shape)).astype(np.uint8)  # 3 by 5 patches
pixels = (torch.tensor(image) / 255 - torch.tensor([0.485, 0.456, 0.406])) / torch.tensor([0.229, 0.224, 0.225])

tokens = {}
for size, revision in REVISIONS.items():
    model = Dinov2Model.from_pretrained(f"facebook/dinov2-{size}", revision=revision).eval()
    with torch.no_grad():
        states = model(pixels.permute(2, 0, 1)[None], output_hidden_states=True).hidden_states
        tokens[size] = torch.cat([model.layernorm(states[block]) for block in BLOCKS]).half().numpy()
np.savez_compressed(Path(__file__).with_name("dinov2.npz"), image=image, **tokens)
