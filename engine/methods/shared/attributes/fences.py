"""The attribute counts and outlier fences of the members of events, by the steps of `tieframe.sql.steps`."""

from tieframe.methods.shared.options import RolesOptions
from tieframe.runtime.session import Session
from tieframe.sql import steps


def store_fences(session: Session, options: RolesOptions) -> None:
    """Create the temporary tables `counts` and `fences` from the table `members` of `session`."""
    only_senders = options.attribution.credit == "sender"
    triples_step = steps.CREDITED_TRIPLES if only_senders else steps.TRIPLES
    low, high = options.percentile_bounds
    for step in [triples_step, *steps.list_fence_steps(options.outliers, only_senders=only_senders)]:
        session.execute(
            step.format_create_statement(
                low=low, high=high, factor=options.factor, z_cutoff=options.z_cutoff, min_count=options.min_count
            )
        )
