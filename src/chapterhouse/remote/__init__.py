"""The transport seam: a remote is a versioned tree of files, whatever stores it."""
