"""One module for each group of rows. Its `rows(run)` yields each row as soon as it is measured."""
