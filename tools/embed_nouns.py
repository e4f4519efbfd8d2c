"""Write data/nouns.npy: SigLIP's text embeddings of the nouns in data/nouns.txt, in their order.

It needs torch, transformers and sentencepiece, in an environment of its own.
"""

from pathlib import Path

import numpy as np
import torch
from transformers import AutoTokenizer, SiglipTextModel

NAME, REVISION = "google/siglip-base-patch16-224", "7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed"
DATA = Path(__file__).parent.parent / "data"

if __name__ == "__main__":
    lines = (DATA / "nouns.txt").read_text(encoding="utf-8").splitlines()
    nouns = [noun for line in lines if not line.startswith("#") for noun in line.split(", ")]
    prompts = [f"a picture of {'an' if noun[0] in 'aeiou' else 'a'} {noun}." for noun in nouns]
    tokenizer = AutoTokenizer.from_pretrained(NAME, revision=REVISION)
    model = SiglipTextModel.from_pretrained(NAME, revision=REVISION).eval()
    with torch.inference_mode():
        embeddings = model(**tokenizer(prompts, padding="max_length", max_length=64, return_tensors="pt")).pooler_output
    np.save(DATA / "nouns.npy", torch.nn.functional.normalize(embeddings).half().numpy())
