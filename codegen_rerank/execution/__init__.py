"""The host's side of the sandbox: starting workers, sharing out jobs, and caching their results."""
