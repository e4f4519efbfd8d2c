"""Correspondence between outlines, landmark selection and the shape prior."""
