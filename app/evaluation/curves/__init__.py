"""Learning curves. `measuring.curve` is the way in for one class, and `reproduction.reproduce` for Caltech-101."""
