"""One error family. Every message says what is wrong and how to mend it."""

from pathlib import Path


class DevtempoError(Exception):
    """Something that a user can mend; shown without a traceback."""

    def __init__(self, reason: str, path: Path | str | None = None) -> None:
        super().__init__(f"{path}: {reason}" if path else reason)
        self.reason = reason
        self.path = str(path) if path else None


class InputError(DevtempoError):
    """A file, folder or value from the user cannot be used."""


class UnreachableError(InputError):
    """The system would not give a file's bytes, as when its share is offline. The file itself may be fine."""


def unreadable(error: OSError) -> UnreachableError:
    return UnreachableError(f"{error.strerror or error}. Mend that, and run again.", error.filename)


class DamagedFileError(InputError):
    """A file is cut short, zero-filled or missing from its set. A copy that is still running looks like this."""


class UnreadableFrameError(DamagedFileError):
    """One frame's bytes do not decode. Its neighbours may be fine."""


class TooLittleDataError(DevtempoError):
    """The data is sound, but cannot support the number asked for."""


class InconsistentReferenceError(TooLittleDataError):
    """Two runs of a reference disagree on the clock."""

    def __init__(self, reason: str, runs: tuple[str, ...]) -> None:
        super().__init__(reason)
        self.runs = runs


class StoredDataError(DevtempoError):
    """Something that devtempo stored or downloaded is missing, damaged or too new."""
