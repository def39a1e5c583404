"""Fits an E5 reranker to finished runs."""
