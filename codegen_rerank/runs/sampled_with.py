"""What a run's samples were asked for with, as its signature and a comparison tell it."""

import json
import re
from typing import Any

from ..support.files import digest_of
from ..support.records import Row

_SIGNED = ("model", "prompt", "protocol", "temperature", "top_p", "max_tokens", "design", "seed")
_PLAIN = re.compile(r"[\w.+/@-]{1,40}")


def as_sent(sampling: Row | None) -> Row:
    """A sample file's settings, with what was really sent in place of what was wanted."""
    settings = dict(sampling or {})
    sent, extra = (settings.get(key) for key in ("sent", "extra"))
    settings.pop("sent", None)
    if isinstance(extra, dict):
        settings |= {key: value for key, value in extra.items() if key in _SIGNED}
    for key, values in sent.items() if isinstance(sent, dict) else ():
        if values not in ([settings.get(key)], [None] * (settings.get(key) == 1)):
            settings[key] = values[0] if len(values) == 1 else "-".join(map(str, values))
    return settings


def signed(sampling: Row | None) -> Row:
    """All that could change the replies. Whatever is long stands as its checksum."""
    settings = as_sent(sampling)
    parts = {key: settings[key] for key in _SIGNED if key in settings}
    if parts.get("seed", 0) is None:
        del parts["seed"]
    if parts.get("prompt") == "template":
        parts["prompt"] = f"template@{digest_of(settings.get('template'))[:8]}"
    if settings.get("stop"):
        parts["stop"] = _short(settings["stop"])
    extra, server = (
        value if isinstance(value, dict) else {} for value in map(settings.get, ("extra", "server"))
    )
    others = {key: value for key, value in extra.items() if key not in _SIGNED}
    parts |= {f"extra.{_short(key)}": _short(others[key]) for key in sorted(others)}
    if settings.get("keep_filtered"):
        parts["filtered"] = "kept"
    if revision := server.get("revision"):
        parts["revision"] = (
            revision[:8] if re.fullmatch("[0-9a-f]+", revision) else digest_of(revision)[:8]
        )
    if dtype := server.get("dtype"):
        parts["dtype"] = dtype
    context, wanted = server.get("context"), (sampling or {}).get("max_tokens")
    if context and wanted and context <= wanted:  # so it is the context that ends a long reply
        parts["context"] = context
    return parts


def _short(value: Any) -> str:
    text = value if isinstance(value, str) else json.dumps(value)
    return text if _PLAIN.fullmatch(text) else f"@{digest_of(value)[:8]}"
