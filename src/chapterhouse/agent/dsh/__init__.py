"""The dsh plugin: `shim.mjs` runs in the host, and starts this package once for each request."""
