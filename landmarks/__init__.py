"""Examples to outlines, corresponded landmarks and a model of their shape and appearance."""
