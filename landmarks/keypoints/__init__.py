"""The second stage of a model, which places the user's named points precisely."""
