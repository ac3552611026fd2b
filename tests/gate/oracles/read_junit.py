"""Prints the class, the name and the child elements of each case of a JUnit file."""

import json
import sys
from xml.etree import ElementTree

cases = ElementTree.parse(sys.argv[1]).iter("testcase")
print(json.dumps([[case.get("classname"), case.get("name"), [child.tag for child in case]] for case in cases]))
