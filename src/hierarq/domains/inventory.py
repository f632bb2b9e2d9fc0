"""A shop's stock of one product, day after day, on average reward.

The state is the stock in the morning, which begins at 0. An action is the number of units to order, which arrive at
once, up to the `capacity`. An order costs `fixed_cost` and 2 a unit. The day's demand is Poisson with mean `demand`.
Each unit sold earns 8, and demand that cannot be met is lost. Each unit left at night costs 0.5.

The best policy is of the (s, S) kind (Scarf, 1960): when the stock is s or less, order up to S.
"""

import functools
import math

from hierarq.describe.call_tree import flat_root
from hierarq.describe.domain import Domain, Outcome
from hierarq.describe.task import Task
from hierarq.errors import SettingError, is_number, whole_number

PRICE, UNIT_COST, HOLDING_COST = 8.0, 2.0, 0.5


def inventory(capacity: int = 20, demand: float = 4.0, fixed_cost: float = 12.0) -> tuple[Domain, Task]:
    capacity = whole_number("capacity", capacity)
    if not (is_number(demand) and demand > 0 and is_number(fixed_cost)):
        raise SettingError(f"demand must be above 0, and fixed_cost a number, not {demand!r} and {fixed_cost!r}.")

    @functools.cache
    def sales(held: int) -> list[float]:
        """The chance of selling each number of these units."""
        chances = [math.exp(sold * math.log(demand) - demand - math.lgamma(sold + 1)) for sold in range(held)]
        return [*chances, max(1 - math.fsum(chances), 0.0)]

    def step(stock: int, order: int) -> list[Outcome]:
        if (held := stock + order) > capacity:
            return []
        cost = fixed_cost * (order > 0) + UNIT_COST * order
        return [
            (chance, held - sold, PRICE * sold - HOLDING_COST * (held - sold) - cost, False)
            for sold, chance in enumerate(sales(held))
        ]

    domain = Domain([0], range(capacity + 1), step, variables=["stock"], objective="average")
    return domain, flat_root(domain.actions)
