"""The public API: one object that wires the parts together."""
