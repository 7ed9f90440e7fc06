"""The public data sets that tests and benchmarks share."""

from functools import cache

import tieframe as tf
from tests.support.helpers import DATA_DIRECTORY

CONTACT_DATASETS = {
    name: (DATA_DIRECTORY / "contacts" / log_name, DATA_DIRECTORY / "contacts" / f"{truth_prefix}_metadata.txt")
    for name, log_name, truth_prefix in (
        ("workplace 13", "workplace_InVS_tij.dat.zip", "workplace_InVS"),
        ("workplace 15", "workplace_InVS15_tij.dat.gz", "workplace_InVS15"),
        ("high school 13", "HighSchool2013_proximity_net.csv.gz", "HighSchool2013"),
        ("co-presence 13", "tij_pres_InVS13.txt.zip", "workplace_InVS"),
        ("co-presence 15", "tij_pres_InVS15.txt.zip", "workplace_InVS15"),
    )
}
EMAIL_EU = DATA_DIRECTORY / "email-eu" / "members.parquet", DATA_DIRECTORY / "email-eu" / "departments.csv"
GROUND_TRUTH_DATASETS = CONTACT_DATASETS | {"email-eu": EMAIL_EU}


@cache
def load_dblp_sig():
    return tf.read(DATA_DIRECTORY / "dblp-acm-sig")


def load_enron():
    query = """SELECT m.column5 AS sender, list(r.column3) AS recipients, m.column3 AS time, m.column4 AS subject
               FROM messages m JOIN recipients r USING (column1) GROUP BY m.column1, sender, time, subject"""
    return tf.read(DATA_DIRECTORY / "enron", query=query, snapshot="month")
