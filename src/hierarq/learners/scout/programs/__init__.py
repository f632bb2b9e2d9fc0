"""Scout under programs. It learns only the world, since the programs are the user's own statement of what they do.

machine_table  what the programs do in each state that it has imagined, as arrays
product        the situations that follow from the world's model and that table
situations     the same, with all that a plan needs
hidden_state   the test of whether the world can be learned apart from the programs at all
"""
