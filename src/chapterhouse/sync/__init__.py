"""Carries live sessions between devices as opaque bytes, through any remote."""
