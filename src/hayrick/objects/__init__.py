"""Blobs, names and large files: every rule, once. All of it is synchronous, and writes take whole batches."""
