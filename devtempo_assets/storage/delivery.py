"""Write a set of files into a user's folder, without overwriting anything that they made or edited."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from devtempo_assets.storage.home import read_json, sha256, write_json
from devtempo_models.errors import InputError

_RECORD = ".devtempo-files.json"


def files_in(folder: Path) -> dict[str, Path]:
    """By their paths within it, without hidden ones."""
    found = {path.relative_to(folder).as_posix(): path for path in sorted(folder.rglob("*")) if path.is_file()}
    return {name: path for name, path in found.items() if "/." not in f"/{name}"}


@contextmanager
def delivering(folder: Path) -> Iterator[Path]:
    """Gives a scratch folder. Its files then replace those of the last delivery, all or none."""
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".devtempo-", dir=folder) as scratch:
        yield Path(scratch)
        new = {name: sha256(path) for name, path in files_in(Path(scratch)).items()}
        known: dict[str, list[str]] = read_json(folder / _RECORD) or {}
        # The record may have come from someone else, so it is not trusted to stay within the folder.
        known = {name: own for name, own in known.items() if (folder / name).resolve().is_relative_to(folder.resolve())}
        present = {name: sha256(folder / name) for name in {*new, *known} if (folder / name).exists()}
        for name, own in sorted(present.items()):
            if name in new and own not in (new[name], *known.get(name, ())):
                raise InputError(
                    "this file was edited, or is not devtempo's, so nothing was written. "
                    "Move it away, or choose another folder with --out.",
                    folder / name,
                )
        # If this is cut short, either version of each file is known.
        write_json(folder / _RECORD, known | {name: [*known.get(name, ()), own] for name, own in new.items()})
        for name in new:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (Path(scratch) / name).replace(folder / name)
        for name in present.keys() - new.keys():
            if present[name] in known[name]:
                (folder / name).unlink()
                with suppress(OSError):
                    (folder / name).parent.rmdir()
        write_json(folder / _RECORD, {name: [own] for name, own in new.items()})
