"""Shows what cudamatrix keeps, frees it, and holds it to a size."""
