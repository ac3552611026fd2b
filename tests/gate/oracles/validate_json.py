"""Prints the ways in which a JSON file (second argument) does not fit a schema (first)."""

import json
import sys
from pathlib import Path

from jsonschema import Draft202012Validator

schema, document = (json.loads(Path(path).read_bytes()) for path in sys.argv[1:])
Draft202012Validator.check_schema(schema)
print(json.dumps([error.message for error in Draft202012Validator(schema).iter_errors(document)]))
