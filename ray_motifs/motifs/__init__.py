"""The planted graph H: its families and its invariants."""
