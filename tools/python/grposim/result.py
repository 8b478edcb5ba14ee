"""A command's JSON document, and the views of it."""

import html
import io
import json
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from grposim import _core
from grposim.errors import InputError

if TYPE_CHECKING:
    import pandas

REPORT_HEIGHT_PX = 720


class Result(Mapping[str, Any]):
    """What `--json` prints, as a mapping. It prints as the terminal text, and a notebook shows its report."""

    def __init__(self, document: Mapping[str, Any]) -> None:
        self._document = dict(document)

    def __getitem__(self, key: str) -> Any:
        return self._document[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._document)

    def __len__(self) -> int:
        return len(self._document)

    def __repr__(self) -> str:
        return _core.render(self.to_json(), _core.View.text).rstrip("\n")

    def to_json(self) -> str:
        return json.dumps(self._document)

    def to_csv(self) -> str:
        """What `--csv` prints."""
        return _core.render(self.to_json(), _core.View.csv)

    def to_html(self) -> str:
        """The self-contained page that `--report` writes."""
        return _core.render(self.to_json(), _core.View.report)

    def to_frame(self, key: str | None = None) -> "pandas.DataFrame":
        """The table that `--csv` prints, or one part of the document, such as `series`, `costs` or `points`."""
        try:
            import pandas
        except ImportError as error:
            raise ImportError("to_frame needs pandas: pip install pandas") from error
        if key is None:
            return pandas.read_csv(io.StringIO(self.to_csv()))
        part = self[key]
        if isinstance(part, list):
            return pandas.json_normalize(part)
        if isinstance(part, dict) and all(isinstance(column, list) for column in part.values()):
            return pandas.DataFrame(part)
        if isinstance(part, dict):
            return pandas.DataFrame.from_dict(part, orient="index")
        raise InputError(f"{key} is a single value, not a table")

    def _repr_html_(self) -> str | None:
        try:
            page = self.to_html()
        except InputError:  # a command with no report; the notebook then shows the text
            return None
        # In a frame, the page's styles and the notebook's cannot reach each other.
        return (
            f'<iframe title="grposim report" sandbox="allow-scripts" srcdoc="{html.escape(page)}" '
            f'style="width: 100%; height: {REPORT_HEIGHT_PX}px; border: 0; resize: vertical"></iframe>'
        )
