"""Every limit that a user can meet. docs/limits.md states them."""

KiB = 1 << 10
MiB = 1 << 20
GiB = 1 << 30

BLOB_BYTES_MAX = 64 * MiB
PIECE_BYTES_MAX = 8 * MiB
NAME_BYTES_MAX = 1024
METADATA_BYTES_MAX = 2 * KiB
HEADER_VALUE_BYTES_MAX = 1 * KiB  # A stored content type, Cache-Control and the like.
UPLOAD_SILENCE_S_MAX = 3600  # Then an upload's process counts as dead, and its pieces are released.
DURATION_S_MAX = 100 * 365 * 86_400

BATCH_ITEMS_MAX = 10_000
BATCH_BYTES_MAX = 32 * MiB
PAGE_ENTRIES_MAX = 1000
REQUEST_HEAD_BYTES_MAX = 32 * KiB
CLIENT_TIMEOUT_S_DEFAULT = 20
UPLOAD_BYTES_PER_S_MIN = 256
CONNECTION_IDLE_S_MAX = 75  # Above the 60 s of most proxies, so that they close first.
WORKERS_MAX = 1024

VOLUME_BYTES_DEFAULT = 4 * GiB
VOLUME_BYTES_MIN = 64 * KiB
VOLUME_BYTES_MAX = 128 * GiB
