"""In any layout, a register gives exactly its locations and items, or an error that names a cell."""

import csv
import re
from itertools import zip_longest
from pathlib import Path

import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

from signscout.formats.register import read_register
from signscout.pipeline.errors import InputError

LOCATION_FORMATS = ["A-01-{:02}", "R-01 S-{:02}", "40{:03}", "BIN {}"]
ITEM_FORMATS = ["PL48{:02}", "LOT-7 PL-{:02}", "9000{:03}"]
WORD_LOCATIONS = ["RECEIVING", "CONTAINER", "YARD", "DOCK-A"]
NAMES = {"location": "Location", "item": "Pallet", "note": "Note"}
REGULAR_LAYOUTS = ["single", "pages", "blocks"]
IRREGULAR_LAYOUTS = ["reordered", "renamed", "numbered blocks", "unnamed block", "merged item name", "numbered item"]


@st.composite
def generate_entries(draw):
    """Return rows, each a dict with the keys of NAMES, in which at least the first item is a code."""
    location_format, item_format = draw(st.sampled_from(LOCATION_FORMATS)), draw(st.sampled_from(ITEM_FORMATS))
    locations = draw(st.lists(st.sampled_from(WORD_LOCATIONS), max_size=2, unique=True))
    locations += map(location_format.format, range(1, draw(st.integers(5, 7))))
    return [
        {
            "location": location,
            "item": draw(st.sampled_from([item_format.format(index)] * 3 + ["", "-", "<<empty>>"] * bool(index))),
            "note": draw(st.sampled_from(["", "Paint", "Label", "12", "2031-05-17"])),
        }
        for index, location in enumerate(locations)
    ]


def build_rows(layout, entries, title, order, second_order):
    """Return the rows of a sheet in which the last three `entries` are set apart as `layout` specifies."""
    upper, lower = ([[row[key] for key in order] for row in (NAMES, *part)] for part in (entries[:-3], entries[-3:]))
    if layout == "single":
        return title + upper + lower[1:]
    if layout == "pages":
        return title + upper + [[]] + title + lower
    if layout in ("reordered", "renamed"):
        names = NAMES if layout == "reordered" else {"location": "Bin", "item": "Item", "note": "Remarks"}
        return title + upper + [[]] + [[row[key] for key in second_order] for row in (names, *entries[-3:])]
    if "block" in layout:
        lower[0] = {"blocks": lower[0], "numbered blocks": [f"{name}2" for name in lower[0]]}.get(layout, [""] * 3)
        return title + [left + right for left, right in zip_longest(upper, lower, fillvalue=[""] * 3)]
    rows, index = upper + lower[1:], order.index("item")
    for row in rows:
        row.insert(index + 1, "")
    rows[0][index + 1] = "Pallet 2" if layout == "numbered item" else ""
    rows[-1][index : index + 2] = "", rows[-1][index]
    return title + rows


def write_register(rows, suffix):
    path = Path(f"register{suffix}")
    if suffix == ".csv":
        with path.open("w", newline="") as file:
            csv.writer(file).writerows(rows)
    else:
        with xlsxwriter.Workbook(path, {"in_memory": True}) as book:
            sheet = book.add_worksheet()
            for row_index, row in enumerate(rows):
                sheet.write_row(row_index, 0, row)
    return path


@pytest.mark.parametrize("layout", REGULAR_LAYOUTS + IRREGULAR_LAYOUTS)
@settings(max_examples=30)
@given(
    entries=generate_entries(),
    title=st.sampled_from([[], [["Stock of May"]], [["Site:", "North"], []]]),
    order=st.permutations(list(NAMES)),
    second_order=st.permutations(list(NAMES)),
    column=st.sampled_from(["Location", None]),
    suffix=st.sampled_from([".csv", ".csv", ".xlsx"]),
)
def test_every_location_and_item_is_read_or_cell_is_named(layout, entries, title, order, second_order, column, suffix):
    path = write_register(build_rows(layout, entries, title, order, second_order), suffix)
    try:
        register = read_register(path, column, item="Pallet")
    except InputError as error:
        assert layout in IRREGULAR_LAYOUTS or column is None
        assert re.search(r"in cell [A-F]\d+: " if column else r"in cell [A-F]\d+: |--column", str(error))
    else:
        expected = [(entry["location"], entry["item"].replace("<<empty>>", "").strip("-")) for entry in entries]
        assert list(zip(register.codes, register.items)) == expected


def test_item_under_merged_column_name_is_rejected_unless_column_is_selected_by_letter():
    with xlsxwriter.Workbook("a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.merge_range("B1:C1", "Pallet")
        sheet.write_column("A1", ["Location", "A-1", "A-2"])
        sheet.write_column("B2", ["PL1", "PL2"])
        sheet.write_column("C2", ["damaged", "BOX-9"])
    with pytest.raises(InputError, match="'BOX-9' in cell C3.*--item B"):
        read_register(Path("a.xlsx"), item="Pallet")
    assert read_register(Path("a.xlsx"), item="B").items == ["PL1", "PL2"]
