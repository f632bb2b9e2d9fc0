"""Exact answers by the plainest means, sharing no code with the solvers."""

import inspect
import itertools

import numpy as np

import hierarq as hq


def reachable(domain):
    states = list(domain.starts)
    for state in states:
        for action in domain.actions:
            for _, after, _, over, *_ in domain.step(state, action):
                if not over and after not in states:
                    states.append(after)
    return states


def policy_value(domain, policy):
    """Sum 2**40 steps by repeated squaring. What is still falling by then is -inf."""
    states = list(policy)
    moves, rewards = np.zeros((len(states), len(states))), np.zeros(len(states))
    for row, state in enumerate(states):
        for chance, after, reward, over in domain.step(state, policy[state]):
            rewards[row] += chance * reward
            if not over:
                moves[row, states.index(after)] += domain.gamma * chance
    for _ in range(40):
        rewards, moves = rewards + moves @ rewards, moves @ moves
    value = sum(chance * rewards[states.index(state)] for state, chance in domain.starts.items())
    return value if value > -1e6 else -np.inf


def best_of_all_policies(domain):
    states = reachable(domain)
    choices = [[action for action in domain.actions if domain.step(state, action)] for state in states]
    return max(policy_value(domain, dict(zip(states, each, strict=True))) for each in itertools.product(*choices))


def holds(predicate, state, default):
    if predicate is None:
        return default
    names = [name for name, each in inspect.signature(predicate).parameters.items() if each.default is each.empty]
    return predicate(*(getattr(state, name) for name in names))


def open_choices(domain, task, state):
    for call in task.calls:
        child = call.child
        if isinstance(child, hq.Task):
            callable_here = holds(child.starts, state, not holds(child.until, state, False))
        else:
            callable_here, child = domain.step(state, call.name), call.name
        if callable_here and holds(call.when, state, True):
            yield child


class Stacks:
    """Value iteration over explicit call stacks (tuples of tasks). `fixed[task, state]` pins a choice."""

    def __init__(self, domain, top, starts=None, fixed=None, steered=False):
        self.domain, self.links = domain, {}
        points = [((top,), state) for state in starts or domain.starts]
        for stack, state in points:
            pinned = (fixed or {}).get((stack[-1], state))
            for child in [pinned] if pinned else open_choices(domain, stack[-1], state):
                links = self.links.setdefault((stack, state), {})[child] = self._links(stack, state, child, steered)
                points += {after: 0 for _, _, _, after in links if after and after not in points}
        self.values = self.sum_up(lambda link, stack: link[1], max)

    def _links(self, stack, state, child, steered):
        """(probability, reward, next state, next point or None) for each outcome."""
        if isinstance(child, hq.Task):
            return [(1.0, 0.0, None, ((*stack, child), state))]
        links = []
        for chance, after, reward, over in self.domain.step(state, child):
            left = () if over else stack
            while left and holds(left[-1].until, after, False):
                left = left[:-1]
            if steered and not left and holds(stack[0].until, after, True):
                reward += self.domain.gamma * holds(stack[0].pseudo_reward, after, 0.0)
            links.append((chance, reward, after, (left, after) if left else None))
        return links

    def sum_up(self, paid, combine):
        values = dict.fromkeys(self.links, 0.0)
        for _ in range(5000):
            old = dict(values)
            for point, choices in self.links.items():
                values[point] = combine(self._back_up(point, child, values, paid) for child in choices)
            if max(abs(values[point] - old[point]) for point in values) < 1e-13:
                return values
        raise AssertionError("value iteration did not converge")

    def _back_up(self, point, child, values, paid):
        gamma = 1.0 if isinstance(child, hq.Task) else self.domain.gamma
        links = self.links[point][child]
        return sum(link[0] * (paid(link, point[0]) + gamma * values.get(link[3], 0.0)) for link in links)

    def q(self, point, child):
        return self._back_up(point, child, self.values, lambda link, stack: link[1])

    def best(self, point):
        return next(child for child in self.links[point] if self.q(point, child) >= self.values[point] - 1e-9)

    def start_value(self, root):
        return sum(chance * self.values[(root,), state] for state, chance in self.domain.starts.items())


def recursive_choices(domain, root):
    """Each task's own best choices, children first."""
    everywhere, fixed, done = Stacks(domain, root).links, {}, set()

    def solve(task):
        for child in task.subtasks:
            solve(child)
        states = list(dict.fromkeys(state for stack, state in everywhere if stack[-1] is task))
        if states and task not in done:
            done.add(task)
            alone = Stacks(domain, task, states, fixed, steered=True)
            fixed.update({(task, state): alone.best(((task,), state)) for state in states})

    solve(root)
    return fixed
