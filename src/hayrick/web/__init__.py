"""HTTP in, calls on the objects layer out. There is no storage logic here."""
