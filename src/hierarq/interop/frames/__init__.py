"""A Domain from rows: a table of probabilities, or a log of steps.

csv_file   a spreadsheet's file, as a frame
columns    which column is which
cells      numbers, flags and labels from what the cells hold
steps      the rows, checked and numbered
logs       counting logged steps, and how much of the result rests on few
frame      `from_frame`, which puts those together
"""
