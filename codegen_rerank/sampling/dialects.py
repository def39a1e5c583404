"""How servers differ, as data, and how to tell which one is answering and with what model."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from .receiving import Body


@dataclass(frozen=True)
class Dialect:
    """A place is a route, and a dotted path in its answer or in the model's entry there."""

    name: str
    most_per_request: int = 16
    neutral: Mapping[str, Any] = field(default_factory=dict)  # turns off its own sampling defaults
    prefill: Mapping[str, Any] | None = None  # what lets a request start the reply, if anything
    logprobs_after_temperature: bool = False
    scores_prompts: bool = False
    serves_one_model: bool = False  # under whatever name it is asked for
    places: Mapping[str, tuple[str, str]] = field(default_factory=dict)  # of facts about itself


_NO_PENALTIES = {"min_p": 0.0, "presence_penalty": 0.0, "frequency_penalty": 0.0}
_LIKE_VLLM = {"top_k": -1, "repetition_penalty": 1.0, **_NO_PENALTIES}
_LIKE_LLAMA = {"top_k": 0, "repeat_penalty": 1.0, **_NO_PENALTIES}
_CONTINUE = {"continue_final_message": True}

GENERIC = Dialect("OpenAI-compatible", scores_prompts=True)
OLLAMA = Dialect(
    "Ollama",
    most_per_request=1,
    neutral=_LIKE_LLAMA,
    prefill={},
    places={"version": ("/api/version", "version"), "revision": ("/api/tags", "digest")},
)
TGI = Dialect(
    "TGI",
    most_per_request=1,
    prefill={},
    logprobs_after_temperature=True,
    serves_one_model=True,
    places={
        "version": ("/info", "version"),
        "revision": ("/info", "model_sha"),
        "context": ("/info", "max_total_tokens"),
    },
)
VLLM = Dialect(
    "vLLM",
    neutral=_LIKE_VLLM,
    prefill=_CONTINUE | {"add_generation_prompt": False},
    scores_prompts=True,
    places={
        "version": ("/version", "version"),
        "revision": ("/v1/models", "root"),
        "context": ("/v1/models", "max_model_len"),
    },
)
_BY_OWNER = {  # `owned_by` in the list of models
    "vllm": VLLM,
    "llamacpp": Dialect(
        "llama.cpp",
        most_per_request=1,
        neutral=_LIKE_LLAMA,
        prefill={},
        serves_one_model=True,
        places={
            "version": ("/props", "build_info"),
            "revision": ("/props", "model_path"),
            "context": ("/v1/models", "meta.n_ctx"),
        },
    ),
    "sglang": Dialect(
        "SGLang",
        neutral=_LIKE_VLLM,
        prefill=_CONTINUE,
        logprobs_after_temperature=True,
        places={
            "version": ("/version", "version"),
            "revision": ("/get_model_info", "model_path"),
            "context": ("/v1/models", "max_model_len"),
        },
    ),
}

LookUp = Callable[[str], Body]  # by route. It gives nothing for one that the server lacks
_LISTS = {"/v1/models": ("data", "id"), "/api/tags": ("models", "name")}


def listed(look_up: LookUp, route: str = "/v1/models") -> dict[str, Body]:
    key, name = _LISTS[route]
    entries = look_up(route).get(key) or []
    return {str(entry.get(name)): entry for entry in entries if isinstance(entry, dict)}


def identify(look_up: LookUp, model: str) -> Dialect:
    models = listed(look_up)
    owner = (models.get(model) or next(iter(models.values()), {})).get("owned_by")
    if str(owner) in _BY_OWNER:
        return _BY_OWNER[str(owner)]
    if "models" in look_up("/api/tags"):
        return OLLAMA
    return TGI if "text-generation" in str(look_up("/info").get("router")) else GENERIC


def fact(name: str, dialect: Dialect, look_up: LookUp, model: str) -> Any:
    """Its version, or the model's revision or context, if the server says."""
    if name not in dialect.places:
        return None
    route, path = dialect.places[name]
    value: Any
    if route in _LISTS:
        entries = {key.lower(): entry for key, entry in listed(look_up, route).items()}
        only = next(iter(entries.values()), None) if dialect.serves_one_model else None
        value = entries.get(model.lower()) or entries.get(f"{model.lower()}:latest") or only
    else:
        value = look_up(route)
    for step in path.split("."):
        value = value.get(step) if isinstance(value, dict) else None
    return value
