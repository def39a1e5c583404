"""Drawing samples from a server or a local model."""
