"""Drafts a first matrix from a project or a bug report, by reading only."""
