"""The definitions of `compare`, as docs/compare.md states them, in plain loops.

An event has `members`, `sent`, an integer `step` and a `weight`. A period is a range of steps, and a window is a step.
"""

import math
from collections import defaultdict
from itertools import pairwise
from statistics import fmean, median, pvariance

from scipy.stats import f as f_distribution

from tests.reference.paper_algorithms import list_event_pairs


def list_event_keys(event, table_name, groups):
    """Return the keys of the rows of a table to which `event` adds its weight, with repeats."""
    pairs = list_event_pairs(event)
    if table_name == "node_changes":
        return [(node,) for node in {node for pair in pairs for node in pair}]
    if table_name == "tie_changes":
        return [tuple(sorted(pair)) for pair in pairs]
    return [tuple(sorted((groups[a], groups[b]))) for a, b in pairs if a in groups and b in groups]


def compute_changes(events, before, after, table_name, groups, alpha=0.05):
    """Return `before_rate`, `after_rate`, `q_value` and `change` by key."""
    events = [event for event in events if list_event_pairs(event)]
    volumes = defaultdict(lambda: defaultdict(float))
    for event in events:
        if event["step"] in before or event["step"] in after:
            for key in list_event_keys(event, table_name, groups):
                volumes[key][event["step"]] += event["weight"]
    rates = {
        key: [sum(row[step] for step in period) / len(period) for period in (before, after)]
        for key, row in volumes.items()
    }

    def find_present(steps):
        nodes = {
            node for event in events if event["step"] in steps for pair in list_event_pairs(event) for node in pair
        }
        return {groups.get(node) for node in nodes} if table_name == "group_changes" else nodes

    later_ends = find_present(after)
    earlier_ends = find_present(range(before.stop))
    turnover = {key: "new" for key in volumes if table_name != "group_changes" and not earlier_ends.issuperset(key)}
    turnover |= {key: "left" for key in volumes if not later_ends.issuperset(key)}
    windows = [
        [step for step in period if any(event["step"] == step for event in events)] for period in (before, after)
    ]
    if min(map(len, windows)) < 3:
        return {key: (*rates[key], None, turnover.get(key), "absence" if key in turnover else None) for key in volumes}

    tested_rows = {
        key: [[row[step] for step in steps] for steps in windows]
        for key, row in volumes.items()
        if sum(volume > 0 for volume in row.values()) >= 4 and sum(row.values()) >= 10
    }
    q_values = {}
    if tested_rows:
        duration_ratio = (len(after) / len(windows[1])) / (len(before) / len(windows[0]))
        before_total, after_total = map(sum, zip(*rates.values(), strict=True))
        total_ratio = after_total / before_total if before_total and after_total else 1
        ratio, tests = compute_tests(tested_rows, turnover, total_ratio * duration_ratio)
        typical_ratio = ratio / duration_ratio
        families = defaultdict(dict)
        for key, (p_value, weight, is_rise) in tests.items():
            families[key in turnover, is_rise][key] = p_value, weight
        for family in families.values():
            q_values |= compute_q_values(family)

    def classify_change(key):
        before_rate, after_rate = rates[key]
        if key in turnover:
            return turnover[key], "absence"
        if q_values.get(key, 1) >= alpha:
            is_stable = key in q_values and before_rate / 1.5 <= after_rate / typical_ratio <= before_rate * 1.5
            return "stable", "near_typical" if is_stable else "inconclusive"
        if not before_rate or not after_rate:
            return "ended" if before_rate else "new", "significant"
        return "grew" if after_rate > typical_ratio * before_rate else "faded", "significant"

    return {key: (*rates[key], q_values.get(key, 1), *classify_change(key)) for key in volumes}


def compute_q_values(tests):
    """Return the weighted Benjamini-Hochberg q-values of (p-value, weight), but none below eight times the smallest."""
    mean_weight = fmean(weight for _, weight in tests.values())
    p_values = {key: p_value * mean_weight / weight for key, (p_value, weight) in tests.items()}
    ordered = sorted(p_values.values())
    adjusted = [(p, p * len(ordered) / rank) for rank, p in enumerate(ordered, 1)]
    q_values = {key: min(value for other, value in adjusted if other >= p) for key, p in p_values.items()}
    return {key: min(max(q, 8 * min(q_values.values())), 1) for key, q in q_values.items()}


class VarianceModel:
    """The exposures, curvature and dispersions of `rows`, which have a list of volumes for each period."""

    def __init__(self, rows):
        self.rows = rows
        self.counts = [len(volumes) for volumes in next(iter(rows.values()))]
        self.means = {key: [fmean(volumes) for volumes in row] for key, row in rows.items()}
        self.exposures = [[1] * count for count in self.counts]
        if len(rows) >= 10:
            weights = {key: sum(a + b) ** 1.5 / sum(v * v for v in a + b) for key, (a, b) in rows.items()}
            for period, count in enumerate(self.counts):
                totals = [sum(weights[key] * row[period][index] for key, row in rows.items()) for index in range(count)]
                self.exposures[period] = [total / fmean(totals) for total in totals]
        residuals = {
            (key, period): [
                (v - mean * e) / math.sqrt(mean * e) if e else 0
                for v, e in zip(rows[key][period], self.exposures[period], strict=True)
            ]
            for key in rows
            for period, mean in enumerate(self.means[key])
            if mean
        }
        self.squares = defaultdict(float, {cell: sum(r * r for r in values) for cell, values in residuals.items()})
        varying = {cell: values for cell, values in residuals.items() if self.squares[cell] > 1e-9}
        self.curvature = self._select_curvature(varying) if len(rows) >= 10 and varying else 0
        lag_total = sum(
            len(r) * sum(a * b for a, b in pairwise(r)) / self.squares[cell] + 1 for cell, r in varying.items()
        )
        correlation = min(max(lag_total / sum(len(r) - 2 for r in varying.values()), 0), 0.8) if varying else 0
        self.inflation = (1 + correlation) / (1 - correlation)

        degrees = {
            key: sum(n - 1 for n, mean in zip(self.counts, self.means[key], strict=True) if mean) for key in rows
        }
        own = {
            key: sum(self.squares[key, p] / (1 + self.curvature * self.means[key][p]) for p in (0, 1)) / degrees[key]
            for key in rows
        }
        prior = min(4, len(rows) - 1)
        self.degrees = {key: degrees[key] + prior for key in rows}
        self.dispersions = {
            key: self.bound_dispersion(
                key, (degrees[key] * own[key] + prior * median(own.values())) / self.degrees[key]
            )
            for key in rows
        }

    def _select_curvature(self, cells):
        points = [(self.means[key][p], self.squares[key, p] / (self.counts[p] - 1)) for key, p in cells]
        candidates = [value / median(mean for mean, _ in points) for value in (0, 0.1, 0.3, 1, 3, 10, 30)]
        return min(candidates, key=lambda k: pvariance([math.log(spread / (1 + k * mean)) for mean, spread in points]))

    def bound_dispersion(self, key, dispersion):
        return max(self.inflation * dispersion, 1 / (1 + self.curvature * fmean(self.means[key])))

    def fit_null(self, key, ratio):
        """Return the two means under `ratio`, the F-statistics of the deviance and the score, and the precision."""
        (n1, n2), (m1, m2), k = self.counts, self.means[key], self.curvature
        level = 0
        for _ in range(4):
            w1, w2 = n1 / (1 + k * level), n2 / (1 + k * level * ratio)
            level = (w1 * m1 + w2 * m2) / (w1 + w2 * ratio)
        null_means = (level, level * ratio)
        deviance = between = within = variance = 0
        for period, (n, mean, null) in enumerate(zip(self.counts, self.means[key], null_means, strict=True)):
            excess = (mean + 1 / k) * math.log((1 + k * mean) / (1 + k * null)) if k else mean - null
            deviance += 2 * n * ((mean * math.log(mean / null) if mean else 0) - excess)
            between += n * (mean - null) ** 2 / (null * (1 + k * null))
            within += mean * self.squares[key, period] / (null * (1 + k * null)) / (n1 + n2 - 2)
            variance += self.dispersions[key] * (1 / null + k) / n
        return (
            null_means,
            max(deviance, 0) / self.dispersions[key],
            between / self.bound_dispersion(key, within),
            1 / variance,
        )


def compute_tests(rows, turnover, total_ratio):
    """Return the typical ratio of the means of `rows`, and each row's p-value, weight and whether it rose."""
    model = VarianceModel(rows)
    log_ratios = [math.log(after / before) for before, after in model.means.values() if before and after]
    ratio, ratio_variance = total_ratio, 0
    if len(log_ratios) >= 3:
        ratio = math.exp(median(log_ratios))
        for _ in range(4):
            fits = {key: model.fit_null(key, ratio) for key in rows if key not in turnover}
            fits = {key: fit for key, fit in fits.items() if fit[1] <= 4}
            before, after = (sum(fit[3] * model.means[key][p] / fit[0][p] for key, fit in fits.items()) for p in (0, 1))
            if not before or not after:
                break
            ratio *= after / before
            ratio_variance = 1 / sum(fit[3] for fit in fits.values())
    tests = {}
    for key in rows:
        null_means, deviance, score, precision = model.fit_null(key, ratio)
        scale = 1 + ratio_variance * precision
        deviance_p = f_distribution.sf(deviance / scale, 1, model.degrees[key])
        p_value = math.sqrt(deviance_p * f_distribution.sf(score / scale, 1, sum(model.counts) - 2))
        squared_variation = fmean(
            (volume - null * exposure) ** 2 / (null**2 * exposure) if exposure else 0
            for volumes, exposures, null in zip(rows[key], model.exposures, null_means, strict=True)
            for volume, exposure in zip(volumes, exposures, strict=True)
        )
        before_mean, after_mean = model.means[key]
        weight = max(1 / max(squared_variation, 1) ** 2, 0.1)
        tests[key] = p_value, weight, after_mean > (1 + 1e-9) * ratio * before_mean
    return ratio, tests
