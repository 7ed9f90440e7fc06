"""Runs community detection jobs in parallel, each in a worker process that can be killed."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from tieframe.core.errors import ResourceError
from tieframe.graphs.coarsening import assign_supernodes
from tieframe.graphs.detection import DEFAULT_LEIDEN_ITERATIONS, DetectionAlgorithm, detect_communities
from tieframe.graphs.graph import Graph
from tieframe.kernels.arrays import IntArray
from tieframe.kernels.random_streams import RandomStream, create_rng
from tieframe.runtime import subprocess_pool
from tieframe.runtime.executor import map_shards
from tieframe.runtime.limits import ResourceLimits

DETECTION_BYTES_PER_TIE = 400
"""The peak memory of one job."""

_PERTURBATION_GAMMA_SHAPE = 4
"""With the reciprocal as its scale, the gamma distribution has mean 1 and standard deviation 0.5."""


@dataclass(frozen=True)
class DetectionJob:
    """One run of one algorithm on a named graph. The first four fields are the key of its random stream."""

    graph_name: str
    algorithm: str = DetectionAlgorithm.LEIDEN.value
    run_index: int = 0
    resolution: float = 1.0
    is_perturbed: bool = False
    """Whether each tie weight is first multiplied by a random factor with mean 1 and standard deviation 0.5."""
    is_approximate: bool = False
    """Whether dominated nodes are contracted first, and Leiden stops after one iteration."""


def run_detection_job(graph: Graph, seed: int, job: DetectionJob, timeout_seconds: float | None = None) -> IntArray:
    """Run `job` on `graph` in a worker process, and return the community of each node.

    Raises:
        WorkerProcessError: The algorithm failed or exceeded `timeout_seconds`.
    """
    rng = create_rng(
        seed, RandomStream.COMMUNITY_DETECTION, job.graph_name, job.algorithm, job.run_index, repr(job.resolution)
    )
    if job.is_approximate and graph.supernodes is None:
        graph = assign_supernodes(graph)
    if job.is_perturbed:
        factors = rng.gamma(_PERTURBATION_GAMMA_SHAPE, 1 / _PERTURBATION_GAMMA_SHAPE, len(graph))
        graph = graph.with_weights(factors if graph.weights is None else factors * graph.weights)
    job_seed = int(rng.integers(2**31))
    iteration_count = 1 if job.is_approximate else DEFAULT_LEIDEN_ITERATIONS
    arguments = graph, job.algorithm, job_seed, job.resolution, iteration_count
    return subprocess_pool.run_in_subprocess(detect_communities, *arguments, timeout_seconds=timeout_seconds)


def _try_detection_job(inputs: tuple[Mapping[str, Graph], int, float | None], job: DetectionJob) -> IntArray | str:
    """Return the partition of `job`, or its error message if it fails."""
    graphs, seed, timeout_seconds = inputs
    try:
        return run_detection_job(graphs[job.graph_name], seed, job, timeout_seconds)
    except subprocess_pool.WorkerProcessError as error:
        return str(error)


def try_detection_jobs(
    graphs: Mapping[str, Graph],
    jobs: Sequence[DetectionJob],
    seed: int,
    limits: ResourceLimits,
    timeout_seconds: float | None,
) -> Iterator[IntArray | str]:
    """Return an iterator over the partition of each job, in order, with the error message for a job that fails.

    `graphs` is keyed by `DetectionJob.graph_name`, and `timeout_seconds` applies to each job.
    """
    task_bytes = DETECTION_BYTES_PER_TIE * max(map(len, graphs.values()))
    return map_shards(limits, _try_detection_job, (graphs, seed, timeout_seconds), jobs, task_bytes=task_bytes)


def run_detection_jobs(
    graphs: Mapping[str, Graph], jobs: Sequence[DetectionJob], seed: int, limits: ResourceLimits
) -> list[IntArray]:
    """Return the partition of each job, in order and without a timeout. Raise a `ResourceError` if one fails."""
    partitions = []
    for outcome in try_detection_jobs(graphs, jobs, seed, limits, None):
        if isinstance(outcome, str):
            raise ResourceError(f"community detection failed: {outcome}. Pass a lower --threads.")
        partitions.append(outcome)
    return partitions
