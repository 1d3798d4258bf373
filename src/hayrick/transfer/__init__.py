"""Import and export, on the public API. Nothing here prints: what happens goes into a `Tally`."""
