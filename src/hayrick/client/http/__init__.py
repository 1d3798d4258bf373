"""The client's side of HTTP. Only the two transports, `blocking` and `nonblocking`, do any I/O."""
