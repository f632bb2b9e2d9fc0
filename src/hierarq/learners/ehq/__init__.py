"""Economic Hierarchical Q-learning. Read `rule` first.

rule           the update
subsidies      the parent's side of a call: pricing an exit, the reference point b, the ledger
contracts      which calls are subsidised
tables         the settings, and what each agent keeps
paper, market  the paper's own form; competing bidders
records        what is reported and saved
learner        all of those, put together
decentralised, shares    each agent in a process of its own
"""
