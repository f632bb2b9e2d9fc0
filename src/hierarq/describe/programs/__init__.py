"""Hierarchies as programs, and how each becomes an ordinary task graph over larger states.

A *situation* is a state together with the programs' machine state. Each program becomes a task, and each option of
a `Choose` an action of that task. A choice that is not followed at once by an action is an *instant* step, which
takes no time and is not counted. So solvers and learners need know almost nothing of programs.

language     what users write
liveness     a generator's yields, and the variables that matter at each, from its bytecode
snapshot     any value, or a suspended generator, as something that can be compared
execution    running a stack of generators
frames       a machine state: each running program's place and memory
sees         what a choice's table is indexed by
machine      the finite machine, found by running the programs again and again
limits       the errors for a program that is no finite machine
controller   the machine in a state of the world: where it stops, and the moves from there
called_tasks the `Task`s among the programs
met, shape   what the controller has met, and the same by task
hierarchy    the task graph
views        what its tasks see
situation    the larger states and their variables
outline      what can be told from the code alone
"""
