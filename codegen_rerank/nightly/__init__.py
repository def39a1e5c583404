"""Nightly regression runs: a config, the folders of its nights, and the runner."""
