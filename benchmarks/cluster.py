"""A local Ray instance against threads on the same cores, and what decentralised EHQ sends.

python benchmarks/cluster.py
"""

import time

import hierarq as hq

JOB = {"learner": "ehq", "steps": 40_000_000, "seeds": 40}


def seconds(**where):
    began = time.perf_counter()
    hq.train(*hq.problem("taxi-fuel"), **JOB, **where)
    return time.perf_counter() - began


if __name__ == "__main__":
    hq.train(*hq.problem("hofuel"), "ehq")
    threaded, on_ray = seconds(), seconds(ray="local")
    print(f"threads {threaded:.1f} s; Ray {on_ray:.1f} s, with starting and stopping it: {threaded / on_ray:.0%}")
    apart = hq.train(*hq.problem("hofuel"), "ehq", steps=5000, seeds=1, decentralised=True)
    steps = apart.steps / apart.points["episode"][0, -1]
    print(
        f"decentralised: {apart.steps / apart.seconds:.0f} steps/s; per episode of {steps:.1f} steps, {apart.traffic}"
    )
