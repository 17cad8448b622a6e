"""Keeps credentials out of the URLs that are shown or stored."""

import re

from keima.base.errors import KeimaError


def without_login(url: str) -> str:
    """Remove the password, and the query, which may hold a signature."""
    return re.sub(r"(?<=://)[^/@]*:.*@", "", url).partition("?")[0]


def refuse_login(url: str) -> str:
    if url != without_login(url):
        raise KeimaError(
            f"The address {without_login(url)} comes with a password or a query, which every "
            "viewer of the run would see. Put credentials in a Kubernetes secret."
        )
    return url
