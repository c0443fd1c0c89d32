from datetime import UTC, date, datetime, time

import pytest
import xlsxwriter

from monitord import api
from monitord.errors import InputError
from monitord.events.files.log import read_log
from monitord.events.files.tables import read_table

HEADER = ["case", "activity", "time"]
COVER = [["Date", "Monday"], ["Owner", "Sales"]]


def rows_of(case):
    return [HEADER, [case, "Ask", datetime(2025, 5, 20)], [case, "Answer", datetime(2025, 5, 20, 8)]]


@pytest.fixture
def book(tmp_path):
    def write(hidden=(), merged=(), **sheets):
        with xlsxwriter.Workbook(tmp_path / "log.xlsx", {"default_date_format": "dd/mm/yy hh:mm"}) as book:
            for name, rows in sheets.items():
                sheet = book.add_worksheet(name)
                for cells in merged:
                    sheet.merge_range(cells, "")
                for number, row in enumerate(rows):
                    sheet.write_row(number + 1, 1, row)
                (sheet.hide if name in hidden else sheet.activate)()
        return tmp_path / "log.xlsx"

    return write


def cases(path, **flags):
    return sorted(set(api.read(path, **flags).events["case"]))


def test_hidden_sheets_and_covers_are_passed_over_unless_named(book):
    path = book(hidden=["Draft"], Draft=rows_of("x"), Cover=COVER, Data=rows_of("y"))
    assert cases(path) == ["y"]
    assert cases(path, sheet="draft") == ["x"]
    with pytest.raises(InputError, match=r"no sheet 'Other'.*'Cover', 'Data'"):
        cases(path, sheet="Other")


def test_flags_for_columns_show_the_sheet(book):
    path = book(Cover=COVER, Daten=[["Nr", "Schritt"], ["y", "Frage"]])
    assert cases(path, case="Nr", activity="Schritt") == ["y"]


def test_two_sheets_of_events_need_the_flag_which_a_model_remembers(book):
    path = book(May=rows_of("x"), June=rows_of("y"))
    with pytest.raises(InputError, match=r"'May', 'June' could each be the log.*--sheet"):
        cases(path)
    assert cases(path, sheet="May+June") == ["x", "y"]
    known = api.read(path, sheet="June").columns
    assert set(read_log(path, known=known).events["case"]) == {"y"}
    assert set(read_log(book(July=rows_of("z")), known=known).events["case"]) == {"z"}


def test_a_merged_cell_holds_for_each_of_its_rows(book):
    rows = [["Title"], HEADER[:2], ["x", "Ask"], [None, "Answer"], [None, "Stray"], ["y", "Ask"]]
    frame = read_table(book(merged=["B2:C2", "B4:B5"], Data=rows)).frame
    assert frame["case"].to_list() == ["x", "x", None, "y"]


def test_numbers_keep_their_digits(book):
    numbers = [2.5e-13, 0.123456789012345, 4500012345678901, 7, -1e300]
    frame = read_table(book(Data=[["n", "id"], *([each, "007"] for each in numbers)])).frame
    assert list(map(float, frame["n"])) == numbers
    assert frame["n"][2:4].to_list() == ["4500012345678901", "7"]
    assert set(frame["id"]) == {"007"}


def test_number_cells_leave_no_doubt_about_the_decimal_mark(book):
    path = book(Data=[["a", "b"], [1.234, "1,5"], [998, "2,25"]])
    assert api.read(path, sensors="a,b").events[:, -2:].rows() == [(1.234, 1.5), (998, 2.25)]


def test_a_date_cell_and_a_time_cell_are_one_time(book):
    rows = [["case", "activity", "Date", "Time"], *(["x", "Ask", date(2025, 5, 2), time(h)] for h in (0, 17))]
    assert api.read(book(Data=rows)).events["time"].to_list() == [
        datetime(2025, 5, 2, hour, tzinfo=UTC) for hour in (0, 17)
    ]


@pytest.mark.parametrize("text", ["14/06/2025 10:00", "6/14/25"])
def test_dates_that_excel_half_converted_are_refused_where_they_are_used(book, text):
    rows = [["x", "Ask", datetime(2025, 10, 6)], ["x", "Answer", text]]
    with pytest.raises(InputError, match="swapped day and month"):
        cases(book(Data=[HEADER, *rows]))
    assert cases(book(Data=[["case", "activity", "remark"], *rows])) == ["x"]
