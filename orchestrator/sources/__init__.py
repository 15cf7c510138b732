"""A git ref, a folder or a release, frozen as an archive with a digest."""
