"""Charts, and the player's payload and HTML."""
