"""A model and a photo to candidates, belief propagation and instances."""
