"""Apostrophes that keep a label in CSV from running as a formula, and from losing the spaces around it."""

import re

_NUMBER = re.compile(r"[-+]?\d+(\.\d+)?")


def guard(text: str) -> str:
    if text.rstrip("'")[-1:].isspace():
        return f"'{text}'"
    is_risky = text[:1] in "=+-@'" or text[0].isspace()
    return f"'{text}" if is_risky and not _NUMBER.fullmatch(text) else text


def unguard(text: str) -> str:
    if not text.startswith("'"):
        return text
    return text[1:].removesuffix("'") if text.rstrip("'")[-1:].isspace() else text[1:]
