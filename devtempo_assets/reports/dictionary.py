"""docs/tables.md, from the table declarations. `make docs` rewrites it."""

from devtempo_assets.tables import ALL_TABLES


def data_dictionary() -> str:
    lines = [
        "# Tables",
        "",
        "Generated from `devtempo_assets/tables/` by `make docs`. Key columns are in bold; `?` marks a column that",
        "can be null. SQL shows the same text: `SELECT table_name, column_name, comment FROM duckdb_columns()`.",
    ]
    for table in ALL_TABLES:
        lines += ["", f"## {table.name}", "", table.doc, "", "| Column | Type | Meaning |", "|---|---|---|"]
        for column in table.columns:
            name = f"**{column.name}**" if column in table.key else column.name
            doc = column.doc.replace("|", r"\|")
            lines.append(f"| {name} | {column.sql_type}{'?' if column.nullable else ''} | {doc} |")
    return "\n".join(lines)


if __name__ == "__main__":
    print(data_dictionary())
