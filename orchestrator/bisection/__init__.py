"""Finds where a failure began or ended: the search as a pure function, and the driver that runs what it asks for."""
