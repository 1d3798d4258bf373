"""Files in the text modes."""

import io
from typing import Any, cast

from hayrick.client.files.blocking import FileWriter


class TextFile(io.TextIOWrapper):
    mode = ""

    def __init__(self, file: io.BufferedReader | FileWriter, mode: str, options: dict[str, Any], /) -> None:
        if isinstance(file, FileWriter):
            # Only a file that can seek is asked where it stands, which decides whether a byte order mark is due.
            file.seekable = lambda: True  # type: ignore[method-assign]
        # Written through, a `write` of text keeps the promises of a `write` of bytes.
        super().__init__(cast(Any, file), write_through=True, **options)
        vars(file).pop("seekable", None)
        self.mode = mode

    def __exit__(self, *failure: Any) -> None:
        if isinstance(self.buffer, FileWriter):
            self.buffer.__exit__(*failure)
        self.close()
