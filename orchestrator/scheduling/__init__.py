"""Decides where each cell runs: on this host, on the hosts of a file, or on a Ray cluster."""
