"""Which runs may be pooled as one baseline."""

from collections.abc import Sequence

from ..support.errors import NotComparableError, some
from ..support.files import digest_of
from .folder import SAMPLES, Run
from .measuring import measure, require_comparable
from .sampled_with import changed_settings, fingerprints_of, is_of_the_model, signed

_ALPHA = 0.002  # the chance that runs of one model are taken to be of several


def distinct(baselines: Sequence[Run], new: Run) -> list[Run]:
    """The same samples count once, and the new run's not at all unless there are no others."""
    by_draw = {_draw_of(run): run for run in baselines}
    others = [run for draw, run in by_draw.items() if draw != _draw_of(new)]
    return others or list(by_draw.values())


def _draw_of(run: Run) -> tuple[str, str]:
    """Other settings may give equal replies, and those are other samples all the same."""
    return run.checksums[SAMPLES], digest_of(signed(run.record.sampling))


def require_one_model(runs: Sequence[Run]) -> None:
    for run in runs[1:]:
        require_comparable(runs[0], run)
        if changed := [key for key, *_ in changed_settings(runs[0], run) if is_of_the_model(key)]:
            raise _refusal(f"{runs[0].path} and {run.path} differ in {some(changed)}")
        first, other = fingerprints_of(runs[0]), fingerprints_of(run)
        if first and other and set(first).isdisjoint(other):
            raise _refusal(f"{runs[0].path} and {run.path} have no fingerprint in common")
    for run in runs if len(runs) > 1 else ():
        lead = next(measure([other for other in runs if other is not run], run), None)
        if lead and lead.difference.p_of_either < _ALPHA / len(runs):
            raise _refusal(
                f"{run.path} scores too differently from the rest to be of one model with them"
            )


def _refusal(cause: str) -> NotComparableError:
    return NotComparableError(
        f"the baselines cannot be pooled: {cause}. `leaderboard` compares several models."
    )
