"""Decoders for each family of picture files, and tone and colour conversion. `toonfit.io.images` is the way in."""
