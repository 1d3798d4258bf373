"""One machine's disk: its folder of volumes, those that are open, and group commit."""
