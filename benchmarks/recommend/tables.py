"""Results as Markdown."""


def print_columns(columns: dict[str, dict[str, str]]) -> None:
    """Each column maps row names to cells."""
    print("\n| |", " | ".join(columns), "|\n" + "|---" * (len(columns) + 1) + "|")
    for name in dict.fromkeys(name for cells in columns.values() for name in cells):
        print(f"| {name} |", " | ".join(cells.get(name, "") for cells in columns.values()), "|")
