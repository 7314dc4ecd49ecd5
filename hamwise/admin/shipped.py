"""The files in deploy/, which `hamwise deploy` prints and `hamwise setup` installs."""

from pathlib import Path


def shipped_files() -> dict[str, Path]:
    package = Path(__file__).resolve().parent.parent
    folder = package / "deploy" if (package / "deploy").is_dir() else package.parent / "deploy"  # wheel, or checkout
    return {path.name: path for path in sorted(folder.iterdir()) if path.is_file()}


def shipped(name: str) -> str:
    return shipped_files()[name].read_text()
