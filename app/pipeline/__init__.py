"""The workflows: learn, localize, run and relearn."""
