"""`explore`: finds where a matrix works, by running few of its cells."""
