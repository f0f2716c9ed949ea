"""Parses the SVG file of the first argument, and writes its elements as JSON to the second."""

import json
import sys
from pathlib import Path
from xml.etree import ElementTree

nodes = ElementTree.parse(sys.argv[1]).iter()
elements = [{"tag": node.tag.split("}")[1], "text": node.text, **node.attrib} for node in nodes]
Path(sys.argv[2]).write_text(json.dumps(elements))
