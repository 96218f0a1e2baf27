"""Offline search over chapters and artifacts."""
