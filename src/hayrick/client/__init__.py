"""The Python API: one `Store` and `Bucket`, over a folder or over HTTP."""
