"""Hotelling's T² on any subset of the sensors.

A chart's tableau is its precision matrix P, with P v beside it for the signals v. Eliminating a sensor from it leaves
the distance of the others, and in the last column how far that sensor lies from what the others suggest.
"""

import numpy as np

from monitord.kernels.compiled import uncounted
from monitord.parameters import Array

_Z = 3.09
"""The 99.9th percentile of the standard normal distribution."""


@uncounted
def begin(precision: Array, signals: Array, tableau: Array) -> float:
    """Fills `tableau` [sensor, sensor + 1], and returns the squared distance of all `signals` [sensor]."""
    size, distance = len(signals), 0.0
    for row in range(size):
        pull = 0.0
        for column in range(size):
            tableau[row, column] = precision[row, column]
            pull += precision[row, column] * signals[column]
        tableau[row, size] = pull
        distance += pull * signals[row]
    return distance


@uncounted
def contribution(tableau: Array, sensor: int) -> float:
    """How much the squared distance would fall without a sensor that is still in."""
    return float(tableau[sensor, -1] ** 2 / tableau[sensor, sensor])


@uncounted
def eliminate(tableau: Array, sensor: int) -> float:
    """One step of Gauss-Jordan. Returns the sensor's `contribution`."""
    fall, pivot = contribution(tableau, sensor), tableau[sensor, sensor]
    for column in range(tableau.shape[1]):
        tableau[sensor, column] /= pivot
    for row in range(len(tableau)):
        if row != sensor:
            factor = tableau[row, sensor]
            for column in range(tableau.shape[1]):
                tableau[row, column] -= factor * tableau[sensor, column]
    return fall


@uncounted
def standardised(distance: float, sensors: int) -> float:
    """1 at the 99.9th percentile of chi-squared, by Wilson and Hilferty, so that any number of sensors compares."""
    if sensors == 0:
        return 0.0
    variance = 2 / (9 * sensors)
    return float(np.sqrt(max(distance, 0.0) / (sensors * (1 - variance + _Z * np.sqrt(variance)) ** 3)))
