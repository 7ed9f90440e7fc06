"""Runs benchmarks and prints Markdown tables: `python -m tests.benchmarks [BENCHMARK[:CASE] ...]`.

Generated inputs get a new seed on each run, unless the environment variable SEED is set.
"""

import os
import platform
import random
import sys

from tests.benchmarks import (
    activity,
    centrality,
    commands,
    compare,
    evolution,
    expertise,
    forecast,
    growth,
    peer,
    quality,
    reading,
    report,
    roles,
    strength,
)
from tests.benchmarks.timing import BenchmarkReport

BENCHMARKS = {
    "peer": peer.run_fastmob_benchmark,
    "nulls": peer.run_null_model_benchmark,
    "roles": roles.run_roles_benchmark,
    "expertise": expertise.run_expertise_benchmark,
    "strength": strength.run_strength_benchmark,
    "centrality": centrality.run_centrality_benchmark,
    "forecast": forecast.run_forecast_benchmark,
    "evolution": evolution.run_evolution_benchmark,
    "compare": compare.run_compare_benchmark,
    "activity": activity.run_activity_benchmark,
    "reading": reading.run_reading_benchmark,
    "growth": growth.run_growth_benchmark,
    "commands": commands.run_command_benchmark,
    "run": commands.run_pipeline_benchmark,
    "shapes": commands.run_topology_benchmark,
    "scaling": commands.run_scaling_benchmark,
    "memory": commands.run_memory_benchmark,
    "report": report.run_report_benchmark,
    "quality": quality.run_quality_benchmark,
}

seed = int(os.environ.get("SEED") or random.randrange(10**6))
print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}, SEED={seed}")
for selection in sys.argv[1:] or BENCHMARKS:
    benchmark_name, _, case_filter = selection.partition(":")
    BENCHMARKS[benchmark_name](BenchmarkReport(case_filter), seed)
