"""Prints what the Antithesis Python SDK makes of a catalog, and the lines that it would write for it."""

import contextlib
import io
import json
import sys

from antithesis import catalog


def described(entry: catalog.Assertion) -> list[object]:
    place = entry.location
    guidance = entry.guidance and [entry.guidance.guidance_type, entry.guidance.maximize]
    fields = [place.file, place.function, place.class_name, place.begin_line, place.begin_column]
    return [entry.id, entry.message, entry.kind.value, fields, guidance]


with contextlib.redirect_stdout(io.StringIO()) as complaints:
    entries = catalog.load(sys.argv[1])
rewritten = io.StringIO()
catalog.write(entries, rewritten)
result = {
    "entries": [described(entry) for entry in entries],
    "complaints": complaints.getvalue(),
    "rewritten": [json.loads(line) for line in rewritten.getvalue().splitlines()],
}
print(json.dumps(result))
