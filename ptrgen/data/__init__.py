"""Files of pairs, the bundled examples, and the synthetic task."""
