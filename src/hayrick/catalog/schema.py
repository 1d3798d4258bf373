"""The catalog's tables. Names are blobs, so that they sort by their bytes."""

TABLES = """
CREATE TABLE cluster (id BLOB NOT NULL, policy BLOB) STRICT;
CREATE TABLE edits (number INTEGER PRIMARY KEY, record BLOB NOT NULL) STRICT;
CREATE TABLE volumes (
    id INTEGER PRIMARY KEY,
    key_floor INTEGER NOT NULL DEFAULT 0,
    verified_ns INTEGER NOT NULL DEFAULT 0  -- All that it held by then has been read back since.
) STRICT;
CREATE TABLE buckets (
    bucket TEXT PRIMARY KEY,
    created_ns INTEGER NOT NULL,
    ttl_ns INTEGER NOT NULL DEFAULT 0
) STRICT, WITHOUT ROWID;
CREATE TABLE names (
    bucket TEXT NOT NULL,
    name BLOB NOT NULL,
    head BLOB NOT NULL,
    size INTEGER NOT NULL,
    etag TEXT NOT NULL,
    modified_ns INTEGER NOT NULL,
    upload BLOB,  -- Whose pieces it owns.
    expires_ns INTEGER NOT NULL,  -- 0 is never.
    PRIMARY KEY (bucket, name)
) STRICT, WITHOUT ROWID;
CREATE INDEX names_by_expiry ON names (expires_ns) WHERE expires_ns > 0;
CREATE TABLE open_uploads (upload BLOB PRIMARY KEY, alive_ns INTEGER NOT NULL) STRICT, WITHOUT ROWID;
CREATE TABLE pieces (address BLOB PRIMARY KEY, upload BLOB NOT NULL) STRICT, WITHOUT ROWID;
CREATE INDEX pieces_by_upload ON pieces (upload);
CREATE TABLE released (address BLOB PRIMARY KEY) STRICT, WITHOUT ROWID;  -- Needles that await their tombstones.
CREATE TABLE tasks (
    kind TEXT NOT NULL,
    volume TEXT NOT NULL,
    created_ns INTEGER NOT NULL,
    finished INTEGER NOT NULL,
    record BLOB NOT NULL,
    UNIQUE (kind, volume)
) STRICT;
"""
