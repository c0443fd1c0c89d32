"""Prints how the size was chosen, and the matrices."""

import polars as pl

from monitord.model.description import describe


def show(model, every):
    facts = describe(model, every)
    with pl.Config(
        tbl_formatting="MARKDOWN",
        tbl_hide_column_data_types=True,
        tbl_hide_dataframe_shape=True,
        tbl_rows=-1,
        tbl_cols=-1,
    ):
        print(pl.DataFrame(model.training["selection"]["sizes"]))
        print(f"\n{len(facts['states'])} states")
        for title, columns in (("transition", facts["states"]), ("emission", facts["symbols"])):
            if len(columns) <= 12:
                matrix = pl.DataFrame(facts[title], columns, orient="row").select(pl.all().round(3))
                print(matrix.insert_column(0, pl.Series(title, facts["states"])), end="\n\n")
