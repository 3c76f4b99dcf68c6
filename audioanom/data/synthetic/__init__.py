"""Generated corpora, so that a first run needs no download."""
