"""Problems tend to use the same few chances in many places, so each estimate is drawn towards those like it.

This is empirical Bayes. The prior is a mixture over a grid, fitted to all the estimates by expectation maximisation,
and each becomes its posterior mean. A chance like no other hardly moves. Two with as many samples keep their order.

It works on angles, arcsin √p, whose variance from n samples is 1 / 4n whatever p is.
"""

import math

import numpy as np

from hierarq.jit import Array


def shrink_chances(labels: Array) -> None:
    """In place, for the labels of a forest."""
    places = np.flatnonzero((labels["chance"] > 0) & (labels["chance"] < 1))
    if len(places):
        own = labels[places]
        chances = np.sin(_posterior_means(np.arcsin(np.sqrt(own["chance"])), own["samples"])) ** 2
        labels["chance"][places] = chances / np.bincount(own["leaf"], chances)[own["leaf"]]


def _posterior_means(angles: Array, samples: Array) -> Array:
    """Each part of the mixture is a normal as wide as its cell, so a well-known angle is not rounded to the grid."""
    cells = math.ceil(2 * math.pi * math.sqrt(samples.mean()))  # two to a usual standard error
    spacing = math.pi / 2 / cells
    centres = (np.arange(cells) + 0.5) * spacing
    noise = 1 / (4 * samples)
    variances = noise + (spacing / 2) ** 2
    likelihoods = np.exp(np.subtract.outer(angles, centres) ** 2 / (-2 * variances[:, None]))
    posteriors = likelihoods * _fitted_prior(likelihoods)
    nearby = np.einsum("ec,c->e", posteriors, centres) / posteriors.sum(axis=1)
    return np.asarray(angles + noise / variances * (nearby - angles))


def _fitted_prior(likelihoods: Array) -> Array:
    """By cell, with one estimate's worth spread evenly. It stops once a step gains too little to be more than luck."""
    estimates, cells = likelihoods.shape
    prior, last_score = np.full(cells, 1 / cells), -np.inf
    while True:
        evidence = np.einsum("ec,c->e", likelihoods, prior)
        score = np.log(evidence).sum()
        if score < last_score + 1:
            return prior
        expected_counts = prior * np.einsum("ec,e->c", likelihoods, 1 / evidence)
        prior, last_score = (expected_counts + 1 / cells) / (estimates + 1), score
