"""A folder on disk as a source."""
