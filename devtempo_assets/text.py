"""Users' text, kept from being taken for anything else."""


def csv_value[Value](value: Value) -> Value | str:
    """Spreadsheets run text that starts like a formula, and a genotype such as +/- does."""
    return f"'{value}" if isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r")) else value
