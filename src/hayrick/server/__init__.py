"""`hayrick serve`: the parent process, its workers, and what they leave in the data folder."""
