"""The networks that only the companions use."""
