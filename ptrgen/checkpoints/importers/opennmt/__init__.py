"""OpenNMT-py, versions 0.x to 3.x."""
