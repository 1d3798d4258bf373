"""One append-only log and its index. Plain synchronous code that knows no network; docs/format.md has the bytes."""
