"""The fixture that injects each search profile on small networks."""

import pytest

from tieframe.graphs import search_profile

UNREACHABLE_TIE_COUNT = 10**9
THRESHOLDS_BY_PROFILE = {
    "small": (UNREACHABLE_TIE_COUNT, UNREACHABLE_TIE_COUNT),
    "medium": (0, UNREACHABLE_TIE_COUNT),
    "large": (0, 0),
}


@pytest.fixture(params=THRESHOLDS_BY_PROFILE)
def profile(request, monkeypatch):
    """Make every non-empty graph select one profile, and return it."""
    max_small_tie_count, max_medium_tie_count = THRESHOLDS_BY_PROFILE[request.param]
    monkeypatch.setattr(search_profile, "MAX_SMALL_TIE_COUNT", max_small_tie_count)
    monkeypatch.setattr(search_profile, "MAX_MEDIUM_TIE_COUNT", max_medium_tie_count)
    selected_profile = search_profile.select_search_profile(1)
    assert selected_profile.name == request.param
    return selected_profile
