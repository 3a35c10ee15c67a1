"""Price lists and teams from Python's containers, as the text that the library reads in files."""

import csv
import datetime
import io
import numbers
from collections.abc import Iterable, Mapping
from typing import Any


def as_text(keyword: str, value: Any) -> str:
    """Empty for a missing value, as pandas marks one too."""
    if value is None or type(value).__name__ in ("NAType", "NaTType") or value != value:
        return ""
    if isinstance(value, datetime.timedelta):
        return f"{value.total_seconds():f}s"
    if isinstance(value, str | bool):
        return str(value)
    if isinstance(value, numbers.Number):
        number = float(value)  # type: ignore[arg-type]
        if number.is_integer():
            return str(int(number))
        # Three decimals could be taken for thousands.
        return f"{number}0" if f"{number}"[-4:-3] == "." and "e" not in f"{number}" else f"{number}"
    if isinstance(value, list | tuple | set | range):
        return ",".join(as_text(keyword, item) for item in value)
    raise TypeError(f"{keyword} must be a number or a string, not {type(value).__name__}.")


def rows_of(keyword: str, table: Any) -> list[Mapping[str, Any]]:
    """From a DataFrame, whose index counts if it has a name, or from dicts."""
    if hasattr(table, "columns") and hasattr(table, "to_dict"):
        table = (table.reset_index() if table.index.name else table).to_dict("records")
    rows = list(table) if isinstance(table, Iterable) else [table]
    if isinstance(table, Mapping) or not all(isinstance(row, Mapping) for row in rows):
        kinds = "a path, a dict" if keyword == "prices" else "a path"
        raise TypeError(
            f"{keyword} must be {kinds}, a list of dicts or a DataFrame, "
            f"not {type(table).__name__}."
        )
    return rows


def price_rows(prices: Any) -> list[Mapping[str, Any]]:
    if hasattr(prices, "items") and not hasattr(prices, "columns"):  # A dict, or a Series.
        by_key = dict(prices.items())
        if by_key and all(isinstance(cells, list | tuple) for cells in by_key.values()):
            rows = zip(*by_key.values(), strict=True)
            return [dict(zip(by_key, row, strict=True)) for row in rows]
        return [
            {"gpu": gpu, **(offer if isinstance(offer, Mapping) else {"price": offer})}
            for gpu, offer in by_key.items()
        ]
    return rows_of("prices", prices)


def price_text(prices: Any) -> str:
    """A CSV, in which the first price is on line 2."""
    rows = price_rows(prices)
    columns = dict.fromkeys(column for row in rows for column in row) or ["gpu", "price"]
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(columns)
    writer.writerows([as_text(column, row.get(column)) for column in columns] for row in rows)
    return text.getvalue()
