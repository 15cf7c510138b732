"""Small libraries that are preloaded into a step's processes, and record what those really do."""
