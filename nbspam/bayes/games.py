"""Tenenbaum's number game, the worked example of concept learning."""

from nbspam.bayes.concepts import Hypothesis

_NUMBERS = range(1, 101)
_CONTRIVED = 0.001


def number_game(rule_share: float = 2 / 3) -> list[Hypothesis]:
    """Concepts over 1 to 100. Arithmetic rules have `rule_share` of the prior, and intervals the rest."""
    if not 0 <= rule_share <= 1:
        raise ValueError(f"rule_share must be from 0 to 1, not {rule_share}")
    powers = {base: {base**exponent for exponent in range(1, 7)}.intersection(_NUMBERS) for base in range(2, 11)}
    natural = {
        "even": set(_NUMBERS[1::2]),
        "odd": set(_NUMBERS[::2]),
        "squares": {root * root for root in range(1, 11)},
        **{f"multiples of {step}": set(_NUMBERS[step - 1 :: step]) for step in range(3, 11)},
        **{f"powers of {base}": members for base, members in powers.items()},
        **{f"ends in {digit}": {number for number in _NUMBERS if number % 10 == digit} for digit in range(1, 10)},
    }
    contrived = {"powers of 2 except 32": powers[2] - {32}, "powers of 2 and 37": powers[2] | {37}}
    rules = [(name, members, 1.0) for name, members in natural.items()]
    rules += [(name, members, _CONTRIVED) for name, members in contrived.items()]
    intervals = [(f"{low} to {high}", range(low, high + 1), 1.0) for low in _NUMBERS for high in _NUMBERS[low - 1 :]]
    hypotheses = []
    for family, share in ((rules, rule_share), (intervals, 1 - rule_share)):
        total = sum(weight for _, _, weight in family)
        if share:
            hypotheses += [
                Hypothesis(name, items, len(items), share * weight / total) for name, items, weight in family
            ]
    return hypotheses
