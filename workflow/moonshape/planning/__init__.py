"""What the Snakefile asks of the library: which jobs there are, and which are due."""
