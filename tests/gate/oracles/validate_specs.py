"""Prints, for each document of a JSON list (second argument), the ways in which it does not fit a schema (first)."""

import json
import sys
from pathlib import Path

from jsonschema import Draft7Validator

schema, documents = (json.loads(Path(path).read_bytes()) for path in sys.argv[1:])
Draft7Validator.check_schema(schema)
validator = Draft7Validator(schema)
print(json.dumps([[error.message for error in validator.iter_errors(document)] for document in documents]))
