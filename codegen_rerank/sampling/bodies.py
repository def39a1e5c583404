"""A request's route and body, in the two wire formats: OpenAI's, and Ollama's own."""

from .dialects import OLLAMA, TGI, Dialect
from .receiving import Body
from .replies import Request, early_stops
from .settings import SamplingSettings
from .terms import Terms

_OLLAMA_OUTER = ("think", "format", "keep_alive", "stream")  # other extra fields are its `options`


def openai_body(
    request: Request, settings: SamplingSettings, dialect: Dialect, terms: Terms
) -> tuple[str, Body]:
    prompt, count = request.prompt, min(len(request.indices), terms.most_per_request)
    body = _opening(request, settings) | _decoding(request, dialect, terms.most_stops)
    if count > 1:
        body["n"] = count
    if settings.logprobs:
        body["logprobs"] = 1 if prompt.text else True
    if prompt.assistant:
        body |= dialect.prefill or {}
    if "max_tokens" in terms.dropped or "max_completion_tokens" in settings.extra:
        body["max_completion_tokens"] = body.pop("max_tokens")
    if "stream" not in terms.dropped and settings.extra.get("stream", True):
        body["stream_options"] = {"include_usage": True}
    body |= dict.fromkeys(terms.dropped) | dict(settings.extra)
    return "/completions" if prompt.text else "/chat/completions", _present(body)


def ollama_body(request: Request, settings: SamplingSettings, context: int) -> tuple[str, Body]:
    """Its OpenAI routes take no top-k, penalty or context, and put a chat template around a
    completion. By default it would cut a long prompt, or forget its start, without a word."""
    body = _opening(request, settings)
    body |= {"logprobs": settings.logprobs, "truncate": False, "shift": False}
    options = _decoding(request, OLLAMA, None) | {"num_ctx": context} | dict(settings.extra)
    body |= {key: options.pop(key) for key in _OLLAMA_OUTER if key in options}
    limit = options.pop("max_tokens") or -1  # which stands for no limit
    body["options"] = _present({"num_predict": limit} | options)
    return ("/api/generate", body | {"raw": True}) if request.prompt.text else ("/api/chat", body)


def _opening(request: Request, settings: SamplingSettings) -> Body:
    """Every reply is streamed, since a gateway may time out on a long one that is not."""
    prompt = request.prompt
    asked: Body = {"prompt": prompt.text} if prompt.text else {"messages": prompt.messages}
    return {"model": settings.model, "stream": True} | asked


def _decoding(request: Request, dialect: Dialect, most_stops: int | None) -> Body:
    decoding = request.decoding
    return {
        "temperature": decoding.temperature,
        "top_p": None if dialect is TGI and decoding.top_p == 1 else decoding.top_p,
        "max_tokens": decoding.max_tokens,
        "stop": list(early_stops(request.prompt)[:most_stops]) or None,
        "seed": request.seed,
        **dialect.neutral,
    }


def _present(fields: Body) -> Body:
    return {key: value for key, value in fields.items() if value is not None}
