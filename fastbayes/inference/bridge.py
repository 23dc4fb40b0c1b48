"""The optimal bridge between a posterior and a normalized proposal (Meng and Wong 1996).

With r = unnormalized posterior / proposal, the evidence Z solves

    mean over proposals of r / (a r + b Z)  =  mean over posterior draws of Z / (a r + b Z),

where a and b are the two samples' effective sizes.
"""

import math

import numpy as np
from scipy.special import expit

from ..chains.diagnostics import ess_bulk, mcse_mean
from .weights import Floats


def bridge(at_draws: Floats, at_proposals: Floats) -> tuple[float, float]:
    """Return log Z and its standard error, from log r at the two samples.

    ``at_draws`` has shape (chain, draw). The error allows for the chains' autocorrelation
    (Fruehwirth-Schnatter 2004), and is infinite where the samples do not overlap.
    """
    effective = float(np.fmin(ess_bulk(at_draws), at_draws.size))
    odds = math.log(effective / len(at_proposals))
    log_evidence = float(np.median(at_draws))
    for _ in range(500):
        proposed = expit(at_proposals - log_evidence + odds)
        drawn = expit(log_evidence - odds - at_draws)
        if proposed.sum() == 0 or drawn.sum() == 0:
            return log_evidence, math.inf
        step = math.log(proposed.mean() / drawn.mean()) - odds
        log_evidence += step
        if abs(step) < 1e-9:
            break
    proposal_error = proposed.std(ddof=1) / math.sqrt(len(proposed)) / proposed.mean()
    error = math.hypot(proposal_error, mcse_mean(drawn) / drawn.mean())
    return log_evidence, math.inf if math.isnan(error) else error
