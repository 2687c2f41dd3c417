"""A MkDocs hook that runs each page's Python blocks in order, and puts what they print and draw beneath them."""

import base64
import contextlib
import io
import os
import re
import tempfile
import textwrap
import warnings

import matplotlib
import pandas as pd

import bayeval

BLOCK = re.compile(r"^```python\n(.*?)^```$", re.M | re.S)
matplotlib.use("agg")


def run_page(markdown: str) -> str:
    from matplotlib import pyplot

    namespace = {"__name__": "snippet"}

    def run(block: re.Match) -> str:
        printed = io.StringIO()
        with contextlib.redirect_stdout(printed), warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", bayeval.BayevalWarning)
            exec(block[1], namespace)
        notes = [f"BayevalWarning: {item.message}" for item in caught if item.category is bayeval.BayevalWarning]
        text = "".join(textwrap.fill(note, 100) + "\n" for note in notes) + printed.getvalue()
        parts = [block[0], f"```text\n{text}```"] if text else [block[0]]
        for number in pyplot.get_fignums():
            png = io.BytesIO()
            pyplot.figure(number).savefig(png, dpi=100)
            source = f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}"
            parts.append(f"![The figure that the code above draws]({source})")
        pyplot.close("all")
        return "\n\n".join(parts)

    display = pd.option_context("display.width", 110, "display.max_columns", 20, "display.precision", 3)
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder), display:
        return BLOCK.sub(run, markdown)


def on_page_markdown(markdown: str, **_) -> str:
    return markdown if os.environ.get("SKIP_SNIPPETS") else run_page(markdown)
