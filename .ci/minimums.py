"""Prints pip constraints that hold each library that users install at its declared minimum."""

import re
import tomllib
from pathlib import Path

project = tomllib.loads(Path("pyproject.toml").read_text("utf-8"))["project"]
extras = [each for extra in project["optional-dependencies"].values() for each in extra]
for requirement in dict.fromkeys(project["dependencies"] + extras):
    print(re.sub(r"\[.*\]", "", requirement).replace(">=", "=="))
