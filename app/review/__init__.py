"""The review page: a local server over one results folder."""
