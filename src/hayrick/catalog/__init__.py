"""Buckets, names and the list of volumes, in SQLite. Every change is a logged edit."""
