"""Which of a partition's deviations and conditions deserve an alert, and until when.

That is stored in the same transaction as the cases, so the partition's next owner carries on with it.
`state` has `one_offs` and `conditions` raise and end alerts, `book` holds those within its limits, `liveness` tells
the present from a backfill, and `stored` is the format.
"""
