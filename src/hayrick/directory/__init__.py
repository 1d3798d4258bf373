"""Which volumes there are, and which one takes new needles."""
