"""Functions that keep credentials out of the URLs that are shown or stored."""

import re

from keima.base.errors import KeimaError


def without_login(url: str) -> str:
    """Return the URL without any `user:password@` or query string, which may hold a secret."""
    return re.sub(r"(?<=://)[^/@]*:.*@", "", url).partition("?")[0]


def refuse_login(url: str) -> str:
    """Return the URL unchanged, or raise KeimaError if it has a password or a query."""
    if url != without_login(url):
        raise KeimaError(
            f"The address {without_login(url)} comes with a password or a query, which every "
            "viewer of the run would see. Put credentials in a Kubernetes secret."
        )
    return url
