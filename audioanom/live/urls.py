"""Naming a URL in a message without giving away a password or token."""

import re


def is_url(text: str) -> bool:
    return bool(re.match(r"[a-zA-Z][\w+.-]+:/", text))


def scheme_of(url: str) -> str:
    return url.partition(":")[0].lower()


def public_name(url: str) -> str:
    """The scheme and the host. Cameras and chat services put secrets in the path too."""
    # With an @ further on, what looks like the host could be part of an unescaped password.
    host = re.fullmatch(r"[^/]*//(?:[^/?#]*@)?([\w.-]+|\[[\w:]+\])(:\d+)?(?:[/?#][^@]*)?", url)
    return f"{scheme_of(url)}://{host[1] + (host[2] or '') if host else '...'}"
