"""Puts the page together from its assets, under a policy that lets nothing else run or load."""

import base64
import hashlib
import re
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import Any, Literal

import msgspec
import numpy as np

CHART_LIBRARY = "plotly.min.js"

_ASSETS = Path(__file__).parent / "assets"
_SHARED_SCRIPTS = ("dom", "format", "chart")
_SCRIPTS = {
    "detection": ("source", "time_charts", "model_charts", "evidence", "incidents", "detection"),
    "analysis": ("analysis",),
}


@dataclass
class Document:
    html: str
    policy: str  # its Content-Security-Policy


def chart_library() -> bytes:
    """plotly.js, as the `plotly` package ships it."""
    return (files("plotly") / "package_data" / CHART_LIBRARY).read_bytes()


def to_json(data: object) -> bytes:
    return msgspec.json.encode(data, enc_hook=_plain)


def render(page: Literal["detection", "analysis"], data: object | None) -> Document:
    """A file that stands alone, or without `data` a live page that fetches it from where it was served."""
    style = _asset("page.css")
    script = "\n".join(['"use strict";', *(_asset(f"{name}.js") for name in (*_SHARED_SCRIPTS, *_SCRIPTS[page]))])
    if data is None:
        library = f'<script src="page/{CHART_LIBRARY}"></script>'
        sources = f"connect-src 'self'; script-src 'self' {_digest(script)}"
    else:
        code = chart_library().decode().replace("\r\n", "\n")  # browsers do the same before they check the digest
        library = f"<script>{code}</script>"
        sources = f"script-src {_digest(code)} {_digest(script)}"
    # plotly.js fills an empty style element with its rules.
    policy = (
        f"default-src 'none'; {sources}; style-src {_digest(style)} {_digest('')}; "
        "img-src data:; base-uri 'none'; form-action 'none'"
    )
    html = Template(_asset("frame.html")).substitute(
        policy=policy,
        style=style,
        status="Connecting" if data is None else "Report",
        body=_asset(f"{page}.html"),
        data=to_json(data).decode().replace("<", r"\u003c"),  # so that no name can close the element
        library=_unused_styles() + library,
        script=script,
    )
    return Document(html, policy)


@cache
def _unused_styles() -> str:
    """plotly.js adds a style sheet for maps, which the policy would refuse, unless the sheet's id is already taken."""
    ids = re.findall(rb'getElementById\("([0-9a-f]{64})"\)', chart_library())
    return "".join(f'<template id="{name.decode()}"></template>' for name in ids)


def _asset(name: str) -> str:
    return (_ASSETS / name).read_text(encoding="utf-8")


def _digest(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    raise TypeError(f"a {type(value).__name__} is not JSON")
