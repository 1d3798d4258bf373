"""The catalog's tables. Names are blobs, so that they sort by their bytes."""

TABLES = """
CREATE TABLE cluster (id BLOB NOT NULL) STRICT;
CREATE TABLE edits (number INTEGER PRIMARY KEY, record BLOB NOT NULL) STRICT;
CREATE TABLE volumes (id INTEGER PRIMARY KEY, key_floor INTEGER NOT NULL DEFAULT 0) STRICT;
CREATE TABLE buckets (bucket TEXT PRIMARY KEY, created_ns INTEGER NOT NULL) STRICT, WITHOUT ROWID;
CREATE TABLE names (
    bucket TEXT NOT NULL,
    name BLOB NOT NULL,
    head BLOB NOT NULL,
    size INTEGER NOT NULL,
    etag TEXT NOT NULL,
    modified_ns INTEGER NOT NULL,
    upload BLOB,  -- Whose pieces it owns.
    PRIMARY KEY (bucket, name)
) STRICT, WITHOUT ROWID;
CREATE TABLE open_uploads (upload BLOB PRIMARY KEY, alive_ns INTEGER NOT NULL) STRICT, WITHOUT ROWID;
CREATE TABLE pieces (address BLOB PRIMARY KEY, upload BLOB NOT NULL) STRICT, WITHOUT ROWID;
CREATE INDEX pieces_by_upload ON pieces (upload);
CREATE TABLE released (address BLOB PRIMARY KEY) STRICT, WITHOUT ROWID;  -- Needles that await their tombstones.
"""
