"""Every column gets a role or is recorded as unused: further members, directions, counts, and implausible nodes."""

import re
from datetime import date
from itertools import combinations

import polars as pl
import pytest

import tieframe as tf
from tests.support.helpers import count_rejected_rows, list_interactions, write_file
from tieframe.core.errors import InputError, OptionError
from tieframe.methods.shared.member_values import count_member_values


def build_csv(text):
    """Return CSV text from rows separated by " / ". A cell "@d" becomes a date that advances with the row."""
    return "".join(row.replace("@d", f"2022-06-{day:02}") + "\n" for day, row in enumerate(text.split(" / "), 1))


@pytest.fixture
def read_csv(tmp_path):
    def read_network(text, **options):
        return tf.read(write_file(tmp_path, "log.csv", build_csv(text)), snapshot="year", threads=1, **options)

    return read_network


def list_pairs(network):
    """Return each interaction as "a>b" if it has a direction and else as "a-b", sorted and joined by spaces."""
    pairs = []
    for members, has_sender in network.to_event_table().collect().select("members", "has_sender").rows():
        if has_sender and network.provenance.is_directed:
            pairs += [f"{members[0]}>{recipient}" for recipient in members[1:]]
        else:
            pairs += map("-".join, combinations(sorted(map(str, members)), 2))
    return " ".join(sorted(pairs))


def list_weights(network):
    return network.to_event_table().collect().sort("time")["weight"].to_list()


def get_column_roles(network):
    return next(iter(network.provenance.schema.files.values())).column_roles


TRIANGLE_AND_PAIR = "al-bo al-bo al-cy bo-cy"


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("day,ID1,ID2,ID3 / @d,al,bo,cy / @d,bo,al,", {}),
        ("date,Person A,Person B,Person C / @d,al,bo,cy / @d,bo,al", {}),
        ("date,site,Whale_1,Whale_2,Whale_3,sex1,sex2,sex3 / @d,bay,al,bo,cy,f,f,m / @d,bay,bo,al,NA,f,f,NA", {}),
        ("date,p1_id,p2_id,p3_id / @d,al,bo,cy / @d,bo,al,-", {}),
        ("date,first author,second author,third author / @d,al,bo,cy / @d,bo,al,", {}),
        ("date,member,member,member / @d,al,bo,cy / @d,bo,al,", {}),
        ("date,members,, / @d,al,bo,cy / @d,bo,al,", {}),
        ("date,pilot,cook,mate / @d,al,bo,cy / @d,bo,al,N/A", {"members": "pilot, Cook,mate"}),
        ("date,pilot,crew / @d,al,bo;cy / @d,bo,al", {"members": ["pilot", "crew"]}),
        ("date,Organiser,participants / @d,al,bo;cy / @d,bo,al;bo", {}),
        ("date,host,guests / @d,al,bo|cy / @d,bo,al", {}),
        ("id,date,focal,partner1,partner2 / 1,@d,al,bo,cy / 2,@d,bo,al,", {}),
        ("date,Meeting Organizer,Required Attendees,Optional Attendees / @d,al,bo,cy / @d,bo,al,", {}),
        ("date,author,coauthors / @d,al,bo;cy / @d,bo,al", {}),
        ("date,meeting,chair,attendee / 2022-01-01,m,al,bo / 2022-01-01,m,al,cy / @d,n,bo,al", {}),
        ('date,people / @d,"al, bo, cy" / @d,bo; al', {}),
        ('date,people / @d,"al, bo and cy" / @d,bo & al', {}),
        ('date,organizer,attendees / @d,al,"bo, cy" / @d,bo,al', {}),
        ("date,members,absent,count / @d,al;bo;cy,,3 / @d,al;bo,cy,2", {}),
        ("date,members,scribe / @d,al;bo;cy, / @d,al;bo,cy", {"ignore_columns": "Scribe"}),
    ],
)
def test_members_come_from_every_member_column(read_csv, text, options):
    assert list_pairs(read_csv(text, **options)) == TRIANGLE_AND_PAIR


@pytest.mark.parametrize("rows", ["@d,7,8,9.0, / @d,8,7,,", "@d,7,8,9,0 / @d,8,7,0,0", "@d,7,8,9,NA / @d,8,7,NA,NA"])
def test_member_columns_drop_padding_of_numeric_ids(read_csv, rows):
    assert list_pairs(read_csv(f"date,tag1,tag2,tag3,tag4 / {rows}")) == "7-8 7-8 7-9 8-9"


def test_member_columns_keep_type_of_ids():
    table = pl.DataFrame({"year": [2020, 2021], "id1": [7, 8], "id2": [8, 7], "id3": [9.0, float("nan")]})
    network = tf.read(table)
    assert list_pairs(network) == "7-8 7-8 7-9 8-9"
    assert network.nodes["node"].dtype.is_integer()


def test_inverted_names_are_not_split_at_commas(read_csv):
    network = read_csv('date,people / @d,"Li, Yang; Yang, Li" / @d,"Li, Yang"')
    assert network.nodes["node"].to_list() == ["Li, Yang", "Yang, Li"]


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("date,from,to1,to2,cc / @d,al,bo,cy,di / @d,bo,al,,", {}, "al>bo al>cy al>di bo>al"),
        ("date,source,target,target2 / @d,al,bo,cy / @d,bo,al,", {}, "al>bo al>cy bo>al"),
        ("date,source,target,cc / @d,al,bo,cy", {}, "al>bo al>cy"),
        ("date,from,to,aside / @d,al,bo,cy", {"target": "to,aside"}, "al>bo al>cy"),
        ("date,ego,alter,direction / @d,al,bo,out / @d,al,bo,in / @d,al,cy,IN", {}, "al>bo bo>al cy>al"),
        ("date,id1,id2,kind / @d,al,bo,Outgoing call / @d,al,cy,Missed call", {}, "al>bo cy>al"),
        ("date,ego,alter,is_from_me / @d,al,bo,1 / @d,al,cy,0", {}, "al>bo cy>al"),
        ("date,ego,alter,direction / @d,al,bo,2 / @d,al,cy,1", {"incoming": "1"}, "al>bo cy>al"),
        ("date,ego,alter,t9 / @d,al,bo,2 / @d,al,cy,1", {"direction": "t9", "incoming": [1]}, "al>bo cy>al"),
        ("date,id1,id2,initiator / @d,al,bo,al / @d,al,cy,cy", {}, "al>bo cy>al"),
        ("date,source,target,dir / @d,al,bo,out / @d,al,cy,in", {}, "al>bo cy>al"),
        ("date,from,to,direction / @d,al,bo,outbound / @d,cy,al,inbound", {}, "al>bo cy>al"),
        ("date,from,to,status / @d,al,bo,sent / @d,al,cy,received", {}, "al>bo al>cy"),
        ("date,ego,alter,direction / @d,al,bo,out / @d,al,cy,in", {"ignore_columns": "direction"}, "al>bo al>cy"),
        ("date,source,target,type / @d,bo,al,undirected / @d,cy,bo,directed", {}, "al-bo cy>bo"),
        ("date,source,target,type / @d,bo,al,Undirected. / @d,cy,bo,\uff24irected", {}, "al-bo cy>bo"),
        ("date,source,target,directed / @d,bo,al,false / @d,cy,bo,true", {}, "al-bo cy>bo"),
        ("date,source,target,Type / @d,bo,al,Undirected / @d,cy,bo,Directed", {"directed": "yes"}, "bo>al cy>bo"),
        ("id,date,id1,id2 / 1,@d,al,bo / 2,@d,bo,cy", {}, "al-bo bo-cy"),
        ("year,student,friend1,friend2 / 2020,al,bo,cy / 2020,bo,al,", {}, "al>bo al>cy bo>al"),
        ("year,event,user,role / 2020,m,bo,To / 2020,m,al,From / 2020,m,cy,Cc", {}, "al>bo al>cy"),
        ("year,event,user,role / 2020,m,al,from / 2020,m,bo,to / 2020,n,bo,to / 2020,n,cy,to", {}, "al>bo"),
        ("date,bat_a,bat_b / @d,al,bo / @d,bo,cy", {}, "al-bo bo-cy"),
    ],
)
def test_direction_follows_recipient_and_direction_columns(read_csv, text, options, expected):
    assert list_pairs(read_csv(text, **options)) == expected


MIRRORED_ROWS = "al,bo,2020 / bo,al,2020 / bo,al,2021 / cy,al,2021 / al,bo,2021 / al,cy,2021"


@pytest.mark.parametrize(
    ("text", "options", "interaction_count"),
    [
        (f"tag1,tag2,year / {MIRRORED_ROWS}", {}, 3),
        (MIRRORED_ROWS, {}, 3),
        (f"from,to,year / {MIRRORED_ROWS}", {"directed": "no"}, 3),
        (f"from,to,year / {MIRRORED_ROWS}", {}, 6),
        (f"id1,id2,year / {MIRRORED_ROWS}", {"keep_repeats": True}, 6),
        (f"id1,id2,year / {MIRRORED_ROWS} / bo,cy,2021", {}, 7),
    ],
)
def test_mirrors_are_dropped_if_every_undirected_row_has_one(read_csv, text, options, interaction_count):
    network = read_csv(text, **options)
    assert network.counts["interactions"] == interaction_count
    assert count_rejected_rows(network) == ({"mirror of another row": 3} if interaction_count == 3 else {})


@pytest.mark.parametrize(
    ("column", "values", "options", "expected"),
    [
        *((name, "12|0|3", {}, [12, 3]) for name in ("Count", "n", "freq", "num_emails", "call_count", "messages")),
        ("increment", "2|-2|1", {}, [2, 1]),
        ("weight", "2.500|7,5|1.000,25", {}, [2500, 7.5, 1000.25]),
        ("weight", "2,500|7.5|1,000.25", {}, [2500, 7.5, 1000.25]),
        ("weight", "2,125|7,5|3", {}, [2.125, 7.5, 3]),
        ("weight", "2.125|1.001|3", {}, [2.125, 1.001, 3]),
        ("weight", "2.500|7|3", {"decimal": "comma"}, [2500, 7, 3]),
        ("count", "2,500|7|3", {}, [2500, 7, 3]),
    ],
)
def test_weights_come_from_counts_in_any_number_format(read_csv, column, values, options, expected):
    rows = " / ".join(f"@d;al;bo;{value}" for value in values.split("|"))
    assert list_weights(read_csv(f"date;from;to;{column} / {rows}", **options)) == expected


def test_decimal_separator_is_settled_by_later_batch():
    table = pl.DataFrame({"from": "al", "to": "bo", "year": [2020, 2021], "weight": ["2.500", "7,5"]})
    assert list_weights(tf.read(table.to_arrow().to_reader(max_chunksize=1))) == [2500, 7.5]


@pytest.mark.parametrize(("column", "addition", "removal"), [("increment", 1, -1), ("action", "add", "Remove")])
def test_tie_removal_is_no_interaction(read_csv, column, addition, removal):
    network = read_csv(f"date,from,to,{column} / @d,al,bo,{addition} / @d,al,bo,{removal} / @d,bo,cy,{addition}")
    assert list_pairs(network) == "al>bo bo>cy"
    assert count_rejected_rows(network) == {"removal of a tie": 1}


def test_columns_about_other_things_are_unused(read_csv):
    network = read_csv(
        "date,from,to,n,word_count,sender_manager,direction,q1,q2,q3 / @d,al,bo,1,40,cy,10,1,2,3 / "
        "@d,bo,cy,2,7,al,95,3,2,1 / @d,cy,al,3,9,bo,180,2,1,3 / @d,al,bo,4,9,cy,270,1,2,3"
    )
    roles = get_column_roles(network)
    assert [name for name, role in roles.items() if role != "unused"] == ["date", "from", "to"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("date,members,scribe / @d,al;bo;cy, / @d,al;bo,cy", '--members "members,scribe".*--ignore-columns "scribe"'),
        ("date,from,to,witness / @d,al,bo,cy / @d,cy,bo,", '--target "to,witness"'),
        ('date,people / @d,al;bo / @d,"cy, di"', "one name or a list.*--list-sep"),
        ("date,ego,alter,direction / @d,al,bo,2 / @d,al,cy,1", "no known directions.*--incoming"),
        ("date,source,target,direction / @d,al,bo,out / @d,cy,di,in", "--direction.*--ignore-columns"),
        ("date,id1,id2,area / @d,al,bo,in / @d,al,cy,out", "--direction.*--ignore-columns"),
        ("date,host,participants / @d,City Hall,al;bo", "--members.*--ignore-columns"),
        ("date,from,to,calls,texts / @d,al,bo,3,4", "both hold counts.*--weight"),
        ("date,members,count / @d,al;bo,14", "may count meetings or the members.*--weight"),
        ("date;from;to;weight / @d;al;bo;2.500 / @d;al;bo;7", "line 2.*--decimal"),
        ("date;from;to;weight / @d;al;bo;2,500 / @d;al;bo;7", "line 2.*--decimal"),
    ],
)
def test_ambiguous_column_is_refused_with_option(read_csv, text, message):
    with pytest.raises(InputError, match=message):
        read_csv(text)


def test_excluded_organizer_leaves_attendees_of_long_form(read_csv):
    assert list_pairs(read_csv("year,meeting,chair,attendee / 2020,m,al,bo / 2020,m,al,cy", exclude="al")) == "bo-cy"


def test_headerless_record_ids_are_refused(read_csv):
    with pytest.raises(InputError, match="identify records"):
        read_csv(" / ".join(f"{number},mail/{number}.txt,{1_600_000_000 + number}" for number in range(100)))


def test_ignore_columns_rejects_unknown_name(read_csv):
    with pytest.raises(OptionError, match='no column "cuont" for --ignore-columns'):
        read_csv("date,from,to,count / @d,al,bo,3", ignore_columns="cuont")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("6/1/22, 8:15\u202fAM - Al: coffee? / 6/1/22, 8:16\u202fAM - Bo: yes", "WhatsApp"),
        ("01.06.22, 08:15 - Messages are encrypted. / 01.06.22, 08:15 - Al Ito: ja, gern", "WhatsApp"),
        ("\u200e[01/06/2022, 8:15:01 a. m.] Al: hola / [01/06/2022, 8:16:00 a. m.] Bo: hola", "WhatsApp"),
        ("[08:15] <al> coffee / [08:16] <bo> yes", "IRC"),
        ("08:15:01 From Al to Everyone: hello / 08:16:00 From Bo to Everyone: hello", "Zoom"),
        ('{"name": "Al", "type": "personal_chat", "id": 1, "messages": []}', "Telegram"),
        ("@d\tal\tok / @d\tbo\tsee you at noon / @d\tcy\tgreat", "message log"),
        ("date,from,to / @d,al,are you coming to lunch / @d,bo,where is it?", "sentences"),
        ("date,person1,person2,from,to / @d,al,bo,8:15,9:00 / @d,al,cy,9:15 AM,10:00", "times of day"),
        ("year,from,to / 2022,@d,@d / 2022,@d,@d", "dates"),
        ("1,0,1,0 / 0,1,1,1 / 1,1,0,1", "groups by individuals.*--format group-by-individual"),
        (
            "Item Title,Publication Title,Item DOI,Authors,Publication Year / Moss,Bog,10.1/m,Al ItoBo Roy,2020",
            "Springer",
        ),
    ],
)
def test_implausible_reading_is_refused_by_what_the_file_is(read_csv, text, message):
    with pytest.raises(InputError, match=message):
        read_csv(text)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("date,from,to / @d,Maria de la Cruz,University of the Arts", {}),
        ("date,from,to / @d,00:11:22:33:44:55,10.1.2.3", {}),
        ("@d,Al Ito,Bo van der Roy", {}),
        ("year,id1,id2,id3,id4 / 2020,7,8,, / ,,,, / 2020,,,9, / 2021,,,,9", {}),
        ("date,from,to / @d,8:15,9:00", {"names": "exact"}),
        ("date,from,to / @d,al,What is this film about?", {"bipartite": True}),
    ],
)
def test_unusual_ids_are_not_refused(read_csv, text, options):
    assert read_csv(text, **options).counts["interactions"] == 1


def test_bipartite_ids_of_zero_and_one_are_no_matrix(read_csv):
    network = read_csv(
        "u,i,ts,label / 0,0,5,0 / 1,1,4000,1 / 1,0,8000,0 / 0,1,9000,0", source="u", target="i", bipartite=True
    )
    assert (network.counts["nodes"], len(network.encoded_meetings)) == (4, 4)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("date,ego,alter,direction,count / @d,al,bo,out,2 / @d,al,cy,in,3 / @d,bo,cy,both,1", {"weight": "none"}),
        ("date,organizer,attendees / @d,al,bo;cy / @d,bo,al;cy", {"exclude": "al"}),
    ],
)
def test_saved_events_are_not_inferred_again(read_csv, tmp_path, text, options):
    network = read_csv(text, **options)
    network.save(tmp_path / "saved.parquet")
    saved = tf.read(tmp_path / "saved.parquet")
    assert list_interactions(saved) == list_interactions(network)
    assert not saved.provenance.schema.has_weights


def test_anonymous_run_records_no_column_names():
    table = pl.DataFrame({"date": [date(2022, 6, 1)], "from": "al", "to": "bo", "secret": 1})
    assert tf.inspect(tf.read(table, anonymize=True)).run["column_roles"] == {}


def test_inspect_command_shows_and_records_column_roles(tmp_path, cli):
    path = write_file(tmp_path, "log.csv", build_csv("date,pilot,cook,mate,boat / @d,al,bo,cy,Ida / @d,bo,al,NA,Ida"))
    process = cli("inspect", path, "--members", "pilot,cook,mate")
    assert re.search(r"cook\s+members\s+mate\s+members\s+Unused: boat\.", process.stdout)
    manifest = tf.inspect(tf.read(path, members="pilot,cook,mate")).run
    member_roles = dict.fromkeys(("pilot", "cook", "mate"), "members")
    assert manifest["column_roles"] == {"log.csv": {"date": "time", **member_roles, "boat": "unused"}}
    assert manifest["options"]["members"] == "pilot,cook,mate"
    assert manifest["counts"]["interactions"] == 4


def test_unrelated_columns_leave_pairs_unchanged(read_csv):
    header = "date,source,target,sign,links,owner,direction,clock,lap_time,hh,m"
    network = read_csv(f"{header} / @d,al,bo,+,0,cy,north,A,1:12,3,1 / @d,bo,cy,-,2,al,south,B,1:15,4,0")
    assert list_pairs(network) == "al>bo bo>cy"
    assert list(get_column_roles(network).values())[3:] == ["unused"] * 8
    assert '"owner" may name further people' in network.provenance.diagnostics.warnings[0]


def test_columns_that_describe_paper_are_unused(read_csv):
    network = read_csv("year,authors,title,n,Q,study_week,hour / 2020,al;bo,x,120,Q1,12,9 / 2020,al;cy,y,45,Q2,24,8")
    assert list(get_column_roles(network).values())[3:] == ["unused"] * 4


def test_ids_of_named_endpoints_may_resemble_times(read_csv):
    assert list_pairs(read_csv("date,source,target / @d,1:10,2:15")) == "1:10>2:15"


def test_units_row_is_no_event(read_csv):
    network = read_csv("i,j,t,distance / -,-,[s],m / 1,2,20,1 / 1,3,40,0 / 2,3,60,1")
    assert (list_pairs(network), network.counts["rows"]) == ("1-2 1-3 2-3", 3)


def test_columns_of_each_end_follow_their_node_in_incoming_row(read_csv, tmp_path):
    rows = "@d,al,bo,in,red,blue / @d,al,bo,in,red,blue / @d,al,cy,out,red,green"
    network = read_csv(f"date,ego,alter,direction,ego_team,alter_team / {rows}")
    network.save(tmp_path / "saved.parquet")
    for source in (network, tf.read(tmp_path / "saved.parquet", snapshot="year")):
        counts = count_member_values(source, "@ego_team", "@alter_team")
        assert set(counts.select("node", "group").rows()) == {(0, "red"), (1, "blue"), (2, "green")}
