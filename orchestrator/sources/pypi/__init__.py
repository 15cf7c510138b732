"""Source releases from a package index."""
