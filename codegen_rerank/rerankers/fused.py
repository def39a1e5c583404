from .registry import reranker


@reranker("fused-text")
def f(pool):
    return [0] * len(pool)
