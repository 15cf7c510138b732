"""Cells as Ray tasks. Only this package imports Ray."""
