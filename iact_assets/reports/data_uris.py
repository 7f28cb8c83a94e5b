"""Pictures inside Markdown and HTML. Apart from figures.py, so that showing one does not load matplotlib."""

import base64


def data_uri(png: bytes) -> str:
    return "data:image/png;base64," + base64.b64encode(png).decode()
