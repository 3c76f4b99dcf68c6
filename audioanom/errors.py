"""The error that commands print as one line, with no traceback."""

from collections.abc import Iterable


class AudioanomError(Exception):
    """A problem that the user can mend; the message names its cause."""


def unknown(what: str, given: object, choices: Iterable[str]) -> AudioanomError:
    return AudioanomError(f"unknown {what} '{given}'; choose from: {', '.join(sorted(choices))}")


def require_between(key: str, value: float, low: float, high: float) -> None:
    if not low <= value <= high:
        raise AudioanomError(f"{key} must be between {low:g} and {high:g}, not {value}")


def first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0] or type(error).__name__
