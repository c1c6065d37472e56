"""Network-independent inference: mixing, search, scoring, what-ifs and tracing."""
