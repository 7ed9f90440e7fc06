"""The tuning values of the recommended partition. Those that depend on graph size are fields of `SearchProfile`."""

from fractions import Fraction

EPSILON = 1e-9
"""Far below any meaningful score and above rounding error. It breaks ties and keeps denominators positive."""

# Activity periods.
PERIODS_PER_ACTIVE_SPAN = 8
"""Periods within the median node's active span, so that few nodes arrive or leave within one period."""
MIN_EVENTS_PER_PERIOD = 20
"""A period with fewer events gives no usable estimate of node strengths."""
MIN_ACTIVE_SPAN_VARIANCE = 1e-6
"""The floor of a squared active span, as a fraction of all meetings. Rounding can make the estimate 0 or negative."""

# Edge weights.
FOLD_COUNT = 5
"""Cross-validation folds of member sets. Each training graph keeps four fifths of them."""
MAX_RELATIVE_WEIGHT = 1e4
"""The cap on an event's weight, in median weights. With `FIXED_POINT_SCALE`, it keeps sums within 64 bits."""
NODE_HASH_LIMIT = 2**46
"""The exclusive bound of node hashes. Collisions are rare, and the sum of 2**17 hashes fits in 64 bits."""
FOLD_HASH_PRIME = 2**31 - 1
"""The modulus of the hash that assigns folds. The square of a residue fits in 64 bits."""
WEIGHT_EXPONENT_DECIMALS = 2
"""The exponent of tie weights is rounded, so that all sparse networks get exactly the square root."""

# The Leiden ensemble.
COHORT_MODULARITY_THRESHOLD = 0.25
"""If node turnover explains more than this fraction of the modularity, the null model is computed per period."""
MAX_ESTIMATION_ITERATIONS = 10
"""The limit on Newman's iteration, which usually converges in a few steps but can oscillate."""
RESOLUTION_SIGNIFICANT_DIGITS = 3
"""A resolution's text keys a random stream, so rounding keeps floating-point noise from changing the runs."""
INSTABILITY_TOLERANCE = 0.05
"""Runs whose instability, (1 - ARI) / ARI, is at most this are treated as identical."""
MAX_WEIGHTING_INSTABILITY_RATIO = 4
"""A weighting that is more unstable than this multiple of the most stable one would only add noise to the consensus."""
MAX_RESOLUTION_INSTABILITY_RATIO = 2
"""The same limit for resolutions."""
RESOLUTION_PENALTY_EXPONENT = 0.3
"""Instability is multiplied by the resolution to this power. Runs with small communities agree more by construction,
so a much higher resolution has to be clearly more stable."""
MAX_RESOLUTION_RATIO = 3
"""Resolutions within this factor of the most stable one may join the consensus. Runs at other scales would blur it."""

# Splits of communities.
MIN_SUBCOMMUNITY_SIZE = 10
"""The fewest nodes in each part of a split, so that cliques and circles of friends are not split off."""
SPLIT_WEIGHT_RATIO = 0.7
"""Parts of a community stay together unless the weight between them is under this fraction of its expectation."""
MIN_SPLIT_ARI = 0.9
"""A split is applied only if nearly every perturbed run finds it, which is a mean ARI of at least this."""

# Consensus.
MAX_CONSENSUS_ITERATIONS = 5
"""All nodes move at once, which can oscillate, so the rounds of the median partition are limited."""
MAX_INITIAL_CANDIDATES = 24
"""The partitions that are tried as the start of the median. Each is compared with all, so the cost is quadratic."""
MIN_PARTITIONS_FOR_SAMPLED_ARI = 10
"""From this many partitions on, the mean ARI uses a sample of their pairs, to limit the quadratic cost."""
ARI_SAMPLE_STRIDE = 7
"""That sample pairs partitions at list distances 1, 8, 15 and so on, so it has both near and distant ones."""

# Refinement.
MAX_REFINEMENT_ITERATIONS = 6
"""Three rounds in each direction of label order. The refinement only corrects a few nodes."""
MIN_REFINEMENT_WEIGHT_RATIO = 3
"""A node overrides the consensus only if another community has over this multiple of the weight that its own has."""

# The test for structure.
MIN_TESTABLE_NODES = 30
"""With fewer nodes the test has too little power, so a negative result is reported as undecided."""
MIN_HELD_OUT_MEMBER_SETS = 50
"""With fewer member sets in the held-out periods, the temporal test has too little power and is ignored."""
MIN_Z_SCORE = 4
"""Standard errors above the shuffle. It is strict because two weightings are tried and folds are not independent."""
MIN_EXCESS_MODULARITY = 0.01
"""The smallest effect that counts as structure, since on a large network a negligible one is significant."""
UNDERPOWERED_MIN_Z_SCORE = MIN_Z_SCORE / 2
UNDERPOWERED_MIN_EXCESS_MODULARITY = 10 * MIN_EXCESS_MODULARITY
UNDERPOWERED_MAX_MEMBER_SETS = 2 * MIN_HELD_OUT_MEMBER_SETS
"""A large effect with moderate evidence on fewer member sets than this is undecided rather than negative."""
LOG_WEIGHT_EXPONENT = 0.5
"""The first training graphs use the square root of log weights, as the ensemble does on a sparse network."""
PERSISTENT_CLIQUE_THRESHOLD = 0.5
"""With this fraction of the nodes in persistent near-cliques, the network has structure and is not tested further."""
MIN_PERSISTENT_CLIQUE_SIZE = 3
"""A persistent pair is a tie, not a group."""
MIN_PERSISTENT_CLIQUE_DENSITY = 0.75
"""The fraction of a group's pairs that must be persistent ties. It excludes chains and stars."""
PERSISTENT_TIE_ACTIVITY = Fraction(2, 3)
"""A persistent tie is active in this fraction of the time units of its more active endpoint, which allows absences."""
DENSE_SNAPSHOT_DENSITY = Fraction(1, 4)
"""Above this density within snapshots, meeting in consecutive snapshots is no evidence of one continued encounter."""

# Names and topics.
LEADER_COUNT = 3
"""The leaders listed for each community: enough to recognize it, and few enough for one line."""
MAX_TOPICS = 5
"""The topics listed for each community, for the same reason."""
MAX_NAME_PART_LENGTH = 32
"""The most characters in the leader or the `--nodes` value of a name, so that it fits tables and chart labels."""
MIN_EVENT_MEMBER_FRACTION = Fraction(1, 3)
"""An event counts for the topics of each community that has this fraction of its members, so joint events count too."""
MIN_G_STATISTIC = 6.6
"""The critical value of the G statistic at p = 0.01, with one degree of freedom."""
G_STATISTIC_DECIMALS = 6
"""The statistic is rounded, so that equal values are ordered by their word and not by rounding error."""
MIN_TOPIC_LIFT = 1.5
"""A topic's rate over its rate elsewhere. On a large network, a negligible difference would be significant."""
MAX_EVENTS_FOR_SINGLE_USE_TOPIC = 3
"""An attribute that is used once can be a topic only of a community with at most this many events."""

# The subject of a name. A term is a keyword, a tag, or a phrase of the events' text.
MAX_SUBJECT_LENGTH = 48
"""The most characters in a subject, which two phrases of two words rarely exceed."""
MIN_SUBJECT_EVENT_FRACTION = 0.05
"""The events that a subject must cover. Titles are short, so even a field's own name is in few of them."""
MIN_WORD_SUBJECT_EVENT_FRACTION = 0.12
"""The same for a subject of common nouns only, as single words are often incidental."""
MIN_SUBJECT_MEMBER_FRACTION = 0.1
"""The members who must take part in those events, so that one prolific team does not name a large community."""
SUFFICIENT_TERM_FRACTION = 0.2
"""A term in this fraction of the events is the whole subject. A rarer one is joined by a second."""
MIN_TERM_EVENT_FRACTION = 0.015
"""A term in fewer of the events adds nothing to a subject."""
MIN_WORD_EVENT_FRACTION = 0.03
"""The same for a single word of a text, which says less than a phrase."""
SINGLE_WORD_WEIGHT = 0.3
"""Scales the score of a single word, so that a phrase wins unless the word is several times as frequent."""
MIN_TERM_TEXTS = 3
"""A term must be in this many different texts, so that one long thread does not name a community."""
DOMINANT_TERM_FRACTION = 0.5
"""A term in this fraction of the events is exempt from `MIN_TERM_TEXTS`, as a small community has few texts."""
MIN_TERM_LIFT = 2.0
"""A term's rate in the community over its rate elsewhere. Below it, the term describes the whole network."""
MAX_TERM_LIFT = 30.0
"""A higher lift does not raise the score, so that an established term wins over a project's private one."""
MAX_CANDIDATE_TERMS = 6
"""The best terms of each community, among which a second one without a word of the first is sought."""
MAX_PHRASE_WORDS = 3
"""Enough for "ad hoc networks". The code of a longer phrase would not fit in 64 bits."""
MIN_PHRASE_FINAL_FRACTION = 0.3
"""A noun phrase ends its run of content words in at least this fraction of its uses, and a modifier in fewer."""
MAX_PHRASE_EXTENSION_FRACTION = 0.75
"""A phrase that follows the same word in this fraction of its uses is a fragment of the longer phrase."""
MIN_PROPER_NOUN_CAPITAL_FRACTION = 0.85
"""A word that has a capital this often within a sentence is a proper noun or an acronym, as specific as a phrase."""
MIN_LOWERCASE_FRACTION = 0.15
"""With fewer of all words in lower case, as in title case throughout, a capital does not indicate a proper noun."""
PLURAL_WEIGHT = 2.0
"""Scales the count of a plural spelling, as a field is called "databases" and not "database"."""
MAX_TEXT_LENGTH = 300
"""The characters of a text that are searched for phrases: a whole title, or the start of a message."""
MAX_BACKGROUND_TEXTS = 3_000
"""The texts outside the communities to name that are sampled, which suffice to tell a common phrase from a rare one."""
PHRASE_BATCH_TEXTS = 50_000
"""The texts that are split at a time, which bounds the memory of their tokens as strings."""
MIN_VALUE_LIFT = 2.0
"""A `--nodes` value must be this many times as frequent in a community as elsewhere, which a gender rarely is."""
CODE_VALUE_PATTERN = r"(?i)^(?:\PL+|.|true|false|yes|no)$"
"""Values such as 4 or F mean nothing alone, so a column that has only those adds its own name: "floor 4"."""

# Progress weights: the fraction of its parent's time that each stage usually takes.
EDGE_WEIGHTS_PROGRESS = 0.15
STRUCTURE_PROGRESS = 0.15
CONSENSUS_PROGRESS = 0.7
# Within the test for structure.
MEMBER_SET_HOLDOUT_PROGRESS = 0.6
PERIOD_HOLDOUT_PROGRESS = 0.4
# Within the consensus.
ESTIMATION_PROGRESS = 0.2
RESOLUTION_SEARCH_PROGRESS = 0.4
FIXED_RESOLUTION_PROGRESS = 0.6
MEDIAN_PARTITION_PROGRESS = 0.25
SPLIT_PROGRESS = 0.15
# Within the estimation. Most estimates converge in a few iterations, so the weights decay geometrically.
FIRST_ESTIMATION_ITERATION_PROGRESS = 0.3
ESTIMATION_PROGRESS_DECAY = 0.7
