"""Runs and bisects as people read them. `formats.py` lists the formats, and `model.py` is what they are given."""
