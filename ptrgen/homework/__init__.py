"""The homework notebook, `check` for a student's functions, and the driver that runs them."""
