"""Opening a saved run."""

import math
from pathlib import Path
from typing import Any

from hierarq.describe.task import Root
from hierarq.errors import SavedRunError, SettingError, checked_path
from hierarq.experiments.setups import as_problem, setup_for
from hierarq.learners.catalogue import make_learner
from hierarq.results.live_agent import LiveAgent
from hierarq.results.result import Result
from hierarq.run.greedy_limit import episode_limit
from hierarq.run.live import first_seed
from hierarq.run.sampled_value import FEWEST_AT_THE_END, final_value
from hierarq.run.subject import Subject
from hierarq.run.trial import Trial
from hierarq.storage.call import Call, plan_of, settings_of
from hierarq.storage.folder import seed_path
from hierarq.storage.loaded import Loader
from hierarq.storage.recording import sketch_of
from hierarq.storage.resuming import trial_from
from hierarq.storage.saved_seed import SavedSeed
from hierarq.storage.store import Store
from hierarq.tables.streams import EVALUATION

_BEYOND_CHANCE = 6  # standard errors


def load(folder: str | Path, domain: Any, root: Root = None, gamma: float | None = None) -> Result:
    """A saved run, given the problem that it was trained on."""
    store = Store.open(checked_path("folder", folder))
    call = store.call
    subject = Subject(as_problem(domain, gamma), root, call["flat"], call["aim"], call["frozen"])
    if changed := store.other_problem(subject):
        raise SavedRunError(f"{folder} was trained on another problem: {changed}.")
    for seed in call["seeds"]:
        if seed not in store.seeds or not store.seeds[seed].finished:
            path = seed_path(store.folder, seed)
            raise SavedRunError(f"{path} is missing or unfinished; train again, as before, to resume.")
    seeds = list(map(loader_for(subject, call), store.seeds.values()))
    return Result(call, subject, seeds, 0.0, identity=store.identity, remarks=store.remarks)


def loader_for(subject: Subject, call: Call) -> Loader:
    def revive(saved: SavedSeed) -> Trial | None:
        try:
            learner = make_learner(call["learner"], settings_of(call))
        except SettingError:
            return None
        setup = setup_for(
            subject.problem, subject.root, learner, frozen=subject.frozen, unlisted=call.get("unlisted", False)
        )
        trial = trial_from(saved, setup, plan_of(call))
        if [task.choices for task in sketch_of(trial).tasks] != [task.choices for task in saved.tasks]:
            return None
        trial.conclude()
        return trial

    return Loader(subject, revive)


def replay_differs(store: Store, subject: Subject) -> str | None:
    """Format 1 did not record a live environment's settings. So see whether an agent still earns what it did."""
    if not (saved := next((each for each in store.seeds.values() if each.finished), None)):
        return None
    live, seed, plan = subject.live, saved.seed, plan_of(store.call)
    agent = LiveAgent(loader_for(subject, store.call)(saved), live)

    def play(episode: int) -> tuple[float, int]:
        observation, info = env.reset(seed=first_seed(seed, EVALUATION) + episode)
        agent.reset()
        total, limit = 0.0, episode_limit(plan, live, len(agent.learned.states))
        for step in range(limit):
            action = agent.choose(observation, live.mask(observation, info))
            observation, reward, terminated, truncated, info = live.step(env, action)
            total += live.gamma**step * reward
            if terminated or truncated:
                break
        return total, step + 1

    with live.opened() as env:
        now, error = final_value(play, 0, FEWEST_AT_THE_END)
    before, spread = saved.curve["value"][-1], math.hypot(error, saved.curve["error"][-1])
    if abs(now - before) > _BEYOND_CHANCE * spread + 1e-9 * abs(before):
        return f"its agent earns {now:.6g} here, where it earned {before:.6g}"
    return None
