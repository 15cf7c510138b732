"""`cudamatrix fix`: finds a patch that makes a failing cell work, and proves it."""
