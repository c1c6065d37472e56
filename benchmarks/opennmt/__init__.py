"""Compare ptrgen with OpenNMT-py 3.5.1. `make versus` installs it and runs the comparison."""
