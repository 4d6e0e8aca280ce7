"""Read and write files and notebooks: encodings, line ends, atomic output."""
