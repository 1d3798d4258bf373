"""Buckets, names and the list of volumes, in SQLite or PostgreSQL. Every change is a logged edit."""
