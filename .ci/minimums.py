"""Prints pip constraints that hold each library at its declared minimum."""

import re
import tomllib
from pathlib import Path

settings = tomllib.loads(Path("pyproject.toml").read_text("utf-8"))
project = settings["project"]
extras = [each for extra in project["optional-dependencies"].values() for each in extra]
# The libraries whose data the tests pass in must be of the same age.
sources = [each for each in settings["dependency-groups"]["test"] if isinstance(each, str)]
for requirement in dict.fromkeys(project["dependencies"] + extras + sources):
    print(re.sub(r"\[.*\]", "", requirement).replace(">=", "=="))
