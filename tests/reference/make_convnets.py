"""Regenerate convnets.npz with the publisher's implementation. Needs torch and timm, but not toonfit."""

from pathlib import Path

import numpy as np
import timm
import torch

MODELS = {"vgg16": "vgg16.tv_in1k", "resnet18": "resnet18.a1_in1k", "resnet50": "resnet50.a1_in1k"}

tiles = np.random.default_rng(0).integers(256, size=(14, 8, 3), dtype=np.uint8)
image = tiles.repeat(16, axis=0).repeat(28, axis=1)

values = {}
for name, published in MODELS.items():
    model = timm.create_model(published, pretrained=True).eval()
    mean, deviation = (torch.tensor(model.pretrained_cfg[key]) for key in ("mean", "std"))
    with torch.no_grad():
        maps = model.forward_features(((torch.tensor(image) / 255 - mean) / deviation).permute(2, 0, 1)[None])
        if name == "vgg16":
            values["vgg16-conv"] = maps
            values["vgg16-fc6"] = model.pre_logits.act1(model.pre_logits.fc1(maps))
            values["vgg16-fc7"] = model.pre_logits(maps)
        else:
            values[name] = model.forward_head(maps, pre_logits=True)
flat = {name: value.flatten().half().numpy() for name, value in values.items()}
np.savez_compressed(Path(__file__).with_name("convnets.npz"), image=image, **flat)
