"""Writes the exercises' starter files from their solutions in docs/course/solutions/.

A `SOLUTION` comment starts lines that are left out. The `STARTER` comments that end them hold the
lines that take their place.
"""

import re
from pathlib import Path

ROOT = Path(__file__).parent.parent
SOLUTIONS, STARTERS = ROOT / "docs/course/solutions", ROOT / "mir/course/starters"


def starters() -> dict[Path, str]:
    made = {}
    for path in sorted(filter(Path.is_file, SOLUTIONS.iterdir())):
        text = path.read_text(encoding="utf-8")
        text = re.sub(r"(?ms)^ *[#;] SOLUTION\n.*?(?=^ *[#;] STARTER )", "", text)
        made[STARTERS / f"{path.name}.txt"] = re.sub(r"[#;] STARTER ", "", text)
    return made


if __name__ == "__main__":
    for path, text in starters().items():
        path.write_text(text, encoding="utf-8")
