"""Seeded random generators, one for each purpose, so that results do not depend on the order of work."""

from enum import StrEnum, unique

import numpy as np


@unique
class RandomStream(StrEnum):
    """The purpose of a random generator. The values are hashed into its seed, so changing one changes results."""

    NULL_MODEL = "null"
    MEMBER_SHUFFLE = "members"
    ATTRIBUTE_SHUFFLE = "attributes"
    RECURRENCE_SAMPLE = "examples"
    CALIBRATION_NULL_MODEL = "trial"
    FORECAST_NODE_ORDER = "forecast order"
    FORECAST_EXAMPLES = "forecast examples"
    FORECAST_EMBEDDING = "forecast embedding"
    FILTER_TIE_BREAK = "equal scores"
    COMMUNITY_DETECTION = "communities"
    MEMBER_SET_HASH = "teams"
    CONTROL_GRAPH = "control"
    INCREMENTAL_GROUP_MOVES = "groups"
    INCREMENTAL_NODE_MOVES = "nodes"
    EVOLUTION_MOVES = "evolution"
    PATH_SOURCES = "sources"
    PATH_SHARD_ORDER = "shards"
    WEIGHT_BOOTSTRAP = "weight bootstrap"
    RESAMPLED_PATH_SOURCES = "resampled sources"


def create_rng(seed: int, stream: RandomStream, *subkeys: int | str) -> np.random.Generator:
    """Return the generator of one task. `subkeys` identify the task by its content, never by where it runs."""
    entropy = [int.from_bytes(key.encode()) if isinstance(key, str) else key for key in (stream, *subkeys)]
    return np.random.default_rng([seed, *entropy])
