"""The lossless, portable memory of AI coding agents."""
