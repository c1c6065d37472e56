"""Charts and diagrams of traces and training runs."""
