"""Well names. A1, A01 and a001 are one well, which devtempo calls A01."""

import re

_WELL = r"(?:well[ _-]?)?([A-P])0*([1-9]|1\d|2[0-4])"
_IN_NAME = re.compile(rf"(?<![A-Za-z0-9]){_WELL}(?![A-Za-z0-9])", re.IGNORECASE)
_TYPED = re.compile(r"(?:well[ _-]?)?([A-Z])[ _/:-]?0*([1-9]\d?)", re.IGNORECASE)


def well_name(row: str, column: str | int) -> str:
    return f"{row.upper()}{int(column):02d}"


def parse_well(text: str) -> str | None:
    """The well, if the text is nothing else."""
    match = _TYPED.fullmatch(text.strip())
    return well_name(*match.groups()) if match else None


def well_in(*names: str | None) -> str | None:
    """The well in the first of these names that mentions exactly one."""
    for name in names:
        found = _IN_NAME.findall(name or "")
        # In B03_f2 or A1_e01, the capital is the well.
        for chosen in (found, [(row, column) for row, column in found if row.isupper()]):
            if len(wells := {well_name(*well) for well in chosen}) == 1:
                return wells.pop()
    return None
