"""Tells, by experiments on the user's function, where its faults lie and whose they are."""

from gradvet._causes.blame import blame_operators, blame_transforms
from gradvet._causes.cuts import locate_cuts
from gradvet._causes.inquiry import Inquiry
from gradvet._causes.layers import locate_layers
from gradvet._report import Report


def explained(inquiry: Inquiry) -> Report:
    """The report of `inquiry`, with all the causes and locations that can be found."""
    # The experiments hold a function to its differences, and need time.
    if not (inquiry.report.partial or inquiry.options.follows_reference):
        locate_layers(inquiry)
        blame_transforms(inquiry)
        if inquiry.experiments is not None:
            locate_cuts(inquiry)
            blame_operators(inquiry)
    return inquiry.revised()
