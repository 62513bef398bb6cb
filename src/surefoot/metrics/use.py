"""Speed and accuracy in a `surefoot try`. The unit is the item, so they hold for one person and tool, unpooled."""

import math
from collections.abc import Iterable

import numpy as np

from surefoot.records import Metric
from surefoot.records.profile import Use
from surefoot.records.taste import Try
from surefoot.stats import gaffke, interval, quantile


def uses(tries: Iterable[Try]) -> list[Use]:
    return [measure(tried) for tried in tries if tried.items]


def measure(tried: Try) -> Use:
    seconds = accuracy = Metric(None, reason="no item was labelled")
    if size := len(tried.items):
        median = quantile(np.array([item.seconds for item in tried.items]), np.arange(size), size, 0.5)
        low, high = interval(median)
        seconds = Metric(median.value, low, high if math.isfinite(high) else None, size)
        right = [item.right for item in tried.items]
        accuracy = Metric(sum(right) / size, *gaffke(right), n=size)
    return Use(tried.task, tried.repeat, tried.person, size, seconds, accuracy, tried.preset)
