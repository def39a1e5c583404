"""A request's route and body, in OpenAI's wire format."""

from .dialects import TGI, Dialect
from .receiving import Body
from .replies import Request, early_stops
from .settings import SamplingSettings
from .terms import Terms


def openai_body(
    request: Request, settings: SamplingSettings, dialect: Dialect, terms: Terms
) -> tuple[str, Body]:
    prompt, count = request.prompt, min(len(request.indices), terms.most_per_request)
    body = opening(request, settings) | decoding_fields(request, dialect, terms.most_stops)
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
    return "/completions" if prompt.text else "/chat/completions", present(body)


def opening(request: Request, settings: SamplingSettings) -> Body:
    """Every reply is streamed, since a gateway may time out on a long one that is not."""
    prompt = request.prompt
    asked: Body = {"prompt": prompt.text} if prompt.text else {"messages": prompt.messages}
    return {"model": settings.model, "stream": True} | asked


def decoding_fields(request: Request, dialect: Dialect, most_stops: int | None) -> Body:
    decoding = request.decoding
    return {
        "temperature": decoding.temperature,
        "top_p": None if dialect is TGI and decoding.top_p == 1 else decoding.top_p,
        "max_tokens": decoding.max_tokens,
        "stop": list(early_stops(request.prompt)[:most_stops]) or None,
        "seed": request.seed,
        **dialect.neutral,
    }


def present(fields: Body) -> Body:
    return {key: value for key, value in fields.items() if value is not None}
