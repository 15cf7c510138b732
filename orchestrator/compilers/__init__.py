"""One wrapper around a cell's compilers. It serves the compiler cache, and records each call."""
