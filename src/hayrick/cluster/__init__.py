"""The Directory of a cluster: the map that each gateway reads and writes by, and the leader that keeps it true."""
