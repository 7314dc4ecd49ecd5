"""Print a package's copyright file, given its tree and the folder of libraries within it."""

import re
import sys
from importlib.metadata import distributions
from pathlib import Path

root, libraries = Path(sys.argv[1]), sys.argv[2]
print("Hamwise is under the GNU GPL, version 3 or later: /usr/share/common-licenses/GPL-3")
print("This package bundles the libraries below, whose source is on the Python Package Index.")
print(f"Each one's authors and licence are in these files, under /{libraries}.")
for library in sorted(distributions(path=[str(root / libraries)]), key=lambda it: it.name.lower()):
    about = library.metadata
    classes = [it.rpartition(" :: ")[2] for it in about.get_all("Classifier", []) if it.startswith("License")]
    licence = about.get("License-Expression") or ", ".join(classes) or about.get("License", "").partition("\n")[0]
    files = [str(it) for it in library.files or () if re.search(r"(?i)licen[cs]e|copying|notice|/METADATA$", str(it))]
    files = [it for it in files if (root / libraries / it).is_file()]
    print(f"\n{library.name} {library.version}: {licence or 'see its files'}", *files, sep="\n  ")
