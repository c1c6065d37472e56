"""From a file of pairs to a training folder."""
