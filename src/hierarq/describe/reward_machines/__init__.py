"""Reward machines (Toro Icarte, Klassen, Valenzano and McIlraith, 2022).

machine      the class that users meet
automaton    its stages and edges, and how it moves
formula      an edge's condition
text_file    the usual file format
product      a machine on a `Domain`
live         a machine on an environment
subtasks     the hierarchy that a machine implies
"""
