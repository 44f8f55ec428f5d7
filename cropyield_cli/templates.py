"""The study files that `cropyield init` writes."""

from pathlib import Path

from cropyield_cli.errors import UserError, listing

PACKAGE = Path(__file__).parent


def templates() -> dict[str, Path]:
    """A wheel carries `configs` inside the package; a checkout has it alongside."""
    folder = PACKAGE / "configs" if (PACKAGE / "configs").is_dir() else PACKAGE.parent / "configs"
    return {path.stem: path for path in sorted(folder.glob("*.yaml"))}


def write_template(name: str, folder: Path) -> Path:
    known = templates()
    template = known.get(name.removesuffix(".yaml"))
    if template is None:
        raise UserError(f"There is no template '{name}'. Choose from: {listing(known, most=len(known))}.")
    study = folder / "study.yaml"
    if study.exists():
        raise UserError(f"{study} exists already. Move it, or give another folder.")
    folder.mkdir(parents=True, exist_ok=True)
    study.write_bytes(template.read_bytes())
    return study
