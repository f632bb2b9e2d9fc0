"""Laying out states that are too many to list.

A learner knows a state only as a row of its arrays. Here there are few rows, and they are used again and again.
Compiled code fills each from the state's codes, and finds its cells by a hash of what each task sees.
"""
