"""Reading a live environment's settings, the user's code, and what it does in a short trial.

Each is read before the trial and after it. Only a simple value that the trial changes, as it does a counter or a
position, is passed over.
"""

import inspect
import random
import weakref
from typing import Any

import gymnasium
import numpy as np

from hierarq.describe.call_tree import CallTree, flat_root
from hierarq.describe.environment import layers
from hierarq.describe.live import Live
from hierarq.interop.gym_env import DomainEnv
from hierarq.interop.gym_table import HARMLESS_WRAPPERS
from hierarq.run.subject import Subject
from hierarq.storage.fingerprint import (
    Digests,
    digest,
    functions_of,
    table_digest,
)
from hierarq.storage.inventory import UNKNOWN, Inventory

_TRIAL_STEPS = 100
_NOT_SETTINGS = {"spec", "_cached_spec", "render_mode", "_np_random", "_np_random_seed"}
# In place of a digest: not there; not the same after each trial; and that, but of a kind that is passed over.
ABSENT, VARIES, PASSED_OVER = "absent", "varies", "passed over"
BEHAVIOUR = "what the environment does"

Readings = dict[str, list[str]]  # by label: a digest before the trial, and one after it
_trained: dict[int, tuple[Digests, Readings]] = {}  # by an environment's id: how training left it, and its readings


def note_training(subject: Subject, readings: Readings) -> None:
    """Remember how training left the user's own environment. Until something else changes it, it is the same one."""
    if not subject.exact and not subject.live.make and isinstance(subject.live.env, gymnasium.Env):
        env = subject.live.env
        _trained[id(env)] = _inventory(subject.live, env, hierarchy_code(subject)).entries, readings
        weakref.finalize(env, _trained.pop, id(env), None)


def layers_that_matter(env: Any) -> list[Any]:
    return [layer for layer in layers(env) if type(layer) not in HARMLESS_WRAPPERS]


def _label(layer: Any, name: str) -> str:
    return f"the setting {name!r} of {type(layer).__name__}"


def _attributes(env: Any) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for layer in layers_that_matter(env):
        slots = {name: getattr(layer, name, None) for name in getattr(layer, "__slots__", ())}
        own = {} if isinstance(layer, DomainEnv) else {**getattr(layer, "__dict__", {}), **slots}
        for name, value in own.items():
            label = _label(layer, name)
            while label in found:  # a wrapper can be used twice
                label += ", within that"
            if name not in _NOT_SETTINGS and not (name == "env" and isinstance(layer, gymnasium.Wrapper)):
                found[label] = value
    return found


def registered_arguments(env: Any) -> dict[str, Any]:
    given = getattr(getattr(env, "spec", None), "kwargs", {})
    return {f"the argument {name!r}": value for name, value in given.items() if name not in ("render_mode", "tables")}


def argument_labels(env: Any) -> list[str]:
    labels = ["the domain behind the environment", *registered_arguments(env)]
    for layer in layers_that_matter(env):
        names = inspect.signature(type(layer).__init__).parameters
        labels += [_label(layer, prefix + name) for name in names for prefix in ("", "_")]
    return labels


def readings_of(live: Live, env: Any, hierarchy: dict[str, Any]) -> Readings:
    before, changed = _inventory(live, env, hierarchy), set[str]()
    if (known := _trained.get(id(env))) and known[0] == before.entries:
        return known[1]
    trace, once = _play(live, env, changed), _inventory(live, env, hierarchy)
    trace_again, again = _play(live, env, changed), _inventory(live, env, hierarchy)
    repeats, readings = trace == trace_again, {}
    for label in {**before.entries, **once.entries, **again.entries}:
        first, second, third = (each.entries.get(label, ABSENT) for each in (before, once, again))
        # Where play does not repeat itself, two trials may end alike by luck.
        if second != third or (not repeats and (first != second or label in changed)):
            third = PASSED_OVER if first == ABSENT or label in before.simple else VARIES
        readings[label] = [first, third]
    return {**readings, BEHAVIOUR: [ABSENT, trace if repeats else PASSED_OVER]}


def hierarchy_code(subject: Subject) -> dict[str, Any]:
    """The user's functions in it, under labels."""
    if subject.controller:
        return {"the programs": subject.root}
    found: dict[str, Any] = {
        label: [each.feature for each in readers] for label, readers in functions_of(subject.given)
    }
    for node in (node for node in subject.given.nodes if node.pseudo_reward):
        found[f"the `pseudo_reward` of task {node.task.name!r}"] = node.task.pseudo_reward
    return found


def _inventory(live: Live, env: Any, hierarchy: dict[str, Any]) -> Inventory:
    own = Inventory(skipped=[*layers(env), *layers(live.env)])
    for label, value in {**registered_arguments(env), **_attributes(env)}.items():
        own.add(label, value)
    own.add("the environment's spaces", (env.observation_space, env.action_space))
    own.add("the environment's code", [type(layer) for layer in layers_that_matter(env)])
    *_, inner = layers(env)
    if isinstance(inner, DomainEnv):
        model = inner.model
        flat = CallTree(flat_root(model.actions), model.variables, model.actions)
        own.add("the domain behind the environment", digest(table_digest(model, flat)))
    of_the_environment = set(own.entries)
    own.add("`decode`", live.decode)
    for label, functions in hierarchy.items():
        own.add(label, functions)
    # What these functions give is compared too, in each seed's own states, so they need not be known whole.
    for label in own.entries.keys() - of_the_environment:
        if own.entries[label] == UNKNOWN:
            own.entries[label] = PASSED_OVER
    return own


def _play(live: Live, env: Any, changed: set[str]) -> str:
    """A digest of what some fixed steps give. Notes each plain attribute that they change."""
    draw, trace, over = random.Random(0), list[Any](), True
    first = _plain_attributes(env)
    for step in range(_TRIAL_STEPS):
        if over:
            observation, info = env.reset(seed=step)
        open_actions = np.flatnonzero(live.available(live.mask(observation, info))).tolist()
        trace.append([list(map(float, live.key(observation))), open_actions])
        if over := not open_actions:
            continue
        action = open_actions[int(draw.random() * len(open_actions))]
        observation, reward, terminated, truncated, info = live.step(env, action)
        trace.append([reward, terminated, truncated])
        over = terminated or truncated
        changed.update(label for label, value in _plain_attributes(env).items() if first.get(label, value) != value)
    return digest(trace)


def _plain_attributes(env: Any) -> dict[str, Any]:
    return {label: each for label, each in _attributes(env).items() if isinstance(each, int | float | str | np.number)}
