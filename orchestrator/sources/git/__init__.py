"""A git repository as a source: mirrors, checkouts and history."""
