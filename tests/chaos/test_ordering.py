from math import inf
from random import Random

from chaos.ordering import Step, first_unexplained


def has_an_order(steps, value):
    """Tries every one."""
    first_end = min((step.end for step in steps), default=inf)
    return first_end == inf or any(
        has_an_order(steps[:at] + steps[at + 1 :], step.value)
        for at, step in enumerate(steps)
        if step.start <= first_end and (step.is_write or step.value == value)
    )


def random_step(dice):
    is_write, start = dice.random() < 0.5, dice.randrange(10)
    end = inf if is_write and dice.random() < 0.4 else start + dice.randrange(5)
    return Step(is_write, dice.choice("--ab"), start, end)


def test_it_agrees_with_trying_every_order():
    verdicts = []
    for seed in range(2000):
        dice = Random(seed)
        steps = [random_step(dice) for _ in range(dice.randint(1, 9))]
        verdicts.append(has_an_order(steps, "-"))
        assert (first_unexplained(steps, "-") is None) == verdicts[-1], seed
    assert 500 < sum(verdicts) < 1500
