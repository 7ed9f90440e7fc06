"""The same three fictional papers in the export format of each literature database."""

import json

RIS = """Provider: A library

TY  - JOUR
AU  - Brandt, Ida
AU  - Mensah, Kofi
A2  - Editor, Ed
TI  - Tides in "shallow" bays
T2  - Coasts
PY  - 2019/05/01/
KW  - tides
ER stress
ER-positive
AB  - A first paragraph.
A second one.
DO  - 10.5555/TIDE.1
ER  -

TY  - CONF
A1  - Mensah, Kofi
A1  - Núñez, Zoë
T1  - Salt marshes
Y1  - 3 March 2021
UR  - https://doi.org/10.5555/salt.2
ER  -

TY  - JOUR
AU  - Brandt, Ida
TI  - Dunes
PY  - 2021
ER  -
"""
MEDLINE = """
PMID- 101
OWN - NLM
DP  - 2019 May
TI  - Tides in "shallow"
      bays
LID - S01 [pii]
LID - 10.5555/TIDE.1 [doi]
FAU - Brandt, Ida
AU  - Brandt I
AUID- ORCID: 0000-0001-0000-0017
AD  - A long address, which
      goes on.
FAU - Mensah, Kofi
AU  - Mensah K
CN  - Bay Study Group
MH  - *Tidal Waves/statistics & numerical
      data
JT  - Coasts

PMID- 102
DP  - 2021 Mar-Apr
TI  - Salt marshes
FAU - Mensah, Kofi
AU  - Mensah K
FAU - Núñez, Zoë
AU  - Núñez Z
AID - 10.5555/salt.2 [doi]

PMID- 103
DP  - 2021
TI  - Dunes
FAU - Brandt, Ida
AU  - Brandt I
"""
WOS = """\ufeffFN Clarivate Analytics Web of Science
VR 1.0
PT J
AU Brandt, I
   Mensah, K
AF Brandt, Ida
   Mensah, Kofi
TI Tides in "shallow"
   bays
SO Coasts
OI Mensah,
   Kofi/0000-0001-0000-0025
CR Other A, 1999, SEAS, DOI 10.5555/other
PY 2019
DI 10.5555/TIDE.1
UT WOS:000000000000001
ER

PT J
AU Mensah, K
   Nunez, Z
AF Mensah, Kofi
   Núñez, Zoë
TI Salt marshes
EA MAR 2021
DI 10.5555/salt.2
ER

PT J
AF Brandt, Ida
TI Dunes
PY 2021
ER

EF"""
WOS_TABLE = """PT|AU|AF|TI|SO|OI|PY|DI|EA|UT
J|Brandt, I; Mensah, K|Brandt, Ida; Mensah, Kofi|Tides in "shallow" bays|Coasts||2019|10.5555/TIDE.1||WOS:1|
J|Mensah, K; Nunez, Z|Mensah, Kofi; Núñez, Zoë|Salt marshes||||10.5555/salt.2|MAR 2021|WOS:2|
J|Brandt, I|Brandt, Ida|"Dunes|||2021|||WOS:3|
""".replace("|", "\t")
WOS_BIBTEX = r"""
@article{ WOS:000000000000001,
Author = {Brandt, Ida and Mensah,
   Kofi},
Title = {{Tides in "shallow" bays}},
Year = {{2019}},
DOI = {{10.5555/TIDE.1}},
Funding-Text = {{Thanks (50\%).}},
}

@article{ WOS:000000000000002,
Author = {Mensah, Kofi and N{\'u}{\~n}ez, Zo{\"e}},
Title = {{Salt marshes}},
Early Access Date = {{MAR 2021}},
DOI = {{10.5555/salt.2}},
}

@article{ WOS:000000000000003,
Author = {Brandt, Ida},
Title = {{Dunes}},
Year = {{2021}},
}
"""
SCOPUS_BIBTEX = """Scopus
EXPORT DATE: 02 June 2024

@ARTICLE{Brandt2019,
\tauthor = {Brandt, Ida and Mensah, Kofi},
\ttitle = {Tides in "shallow" bays},
\tyear = {2019},
\tdoi = {10.5555/TIDE.1},
\tfunding_text 2 = {A grant},
\tnote = {Cited by: 3; All Open Access}
}
@CONFERENCE{van Mensah2021,
\tauthor = {Mensah, Kofi and Núñez, Zoë},
\ttitle = {Salt marshes},
\tyear = {2021},
\tdoi = {10.5555/salt.2}
}
@ARTICLE{Brandt2019,
\tauthor = {Brandt, Ida},
\ttitle = {Dunes},
\tyear = {2021}
}
"""
SCOPUS = """\ufeff"Authors","Author full names","Author(s) ID","Title","Year","Source title","DOI","Author Keywords"
Brandt I.; Mensah K.,"Brandt, Ida (7); Mensah, Kofi (8)",7; 8,"Tides in ""shallow"" bays",2019,Coasts,10.5555/TIDE.1,
"Mensah K.; Núñez Z.","Mensah, Kofi (8); Núñez, Zoë (9)","8; 9","Salt marshes",2021,,10.5555/salt.2,"salt"
"Brandt I.","Brandt, Ida (7)","7","Dunes",2021,,,
"""
OLD_SCOPUS = """Authors,Author(s) ID,Title,Year,Source title,DOI,Funding Text 1,Source,EID
"Brandt I., Mensah K.","7;8;","Tides in ""shallow"" bays",2019,Coasts,10.5555/TIDE.1,One,Two,Scopus,2-s2.0-1
"Mensah, K., Núñez, Z.","8;9;",Salt marshes,2021,,10.5555/salt.2,Scopus,2-s2.0-2
Brandt I.,7;,Dunes,2021,,,,Scopus,2-s2.0-3
"""
PUBMED_CSV = """PMID,Title,Authors,Citation,Journal/Book,Publication Year,DOI
101,"Tides in ""shallow"" bays","Brandt I, Mensah K; Bay Study Group.",Coasts. 2019,Coasts,2019,10.5555/TIDE.1
102,Salt marshes,"Mensah K, Núñez Z.",,,2021,10.5555/salt.2
103,Dunes,Brandt I.,,,2021,
"""
ZOTERO = """Key,Item Type,Publication Year,Author,Title,Publication Title,DOI,Date,Date Added,Editor
K1,journalArticle,2019,"Brandt, Ida; Mensah, Kofi","Tides in ""shallow"" bays",Coasts,10.5555/TIDE.1,,2024-01-02,"Ed, E"
K2,conferencePaper,,"Mensah, Kofi; Núñez, Zoë",Salt marshes,,10.5555/salt.2,2021-03,2024-01-02,
K3,book,2021,"Brandt, Ida",Dunes,,,,2024-01-02,
"""
LENS = """Lens ID,Title,Date Published,Publication Year,Source Title,Author/s,Keywords,DOI
000-1,"Tides in ""shallow"" bays",2019-05-01,2019,Coasts,Ida Brandt; Kofi Mensah,,10.5555/tide.1
000-2,Salt marshes,,2021,,Kofi Mensah; Zoë Núñez,,10.5555/salt.2
000-3,Dunes,,2021,,Ida Brandt,,
"""
IEEE = """Document Title,Authors,Publication Title,Date Added To Xplore,Publication Year,DOI,Author Keywords
"Tides in ""shallow"" bays",Ida Brandt; Kofi Mensah,Coasts,2 Jan 2024,2019,10.5555/tide.1,
Salt marshes,Kofi Mensah; Zoë Núñez,,2 Jan 2024,2021,10.5555/salt.2,
Dunes,Ida Brandt,,2 Jan 2024,2021,,
"""
DIMENSIONS = """"About the data: Exported on Jun 02, 2024. Criteria: 'tides, marshes' in full data."
Rank,Publication ID,DOI,PMID,Title,Source title,PubYear,Authors,Authors (Raw Affiliation)
1,pub.1,10.5555/tide.1,101,"Tides in ""shallow"" bays",Coasts,2019,"Brandt, Ida; Mensah, Kofi","Brandt, Ida (A; B)"
2,pub.2,10.5555/salt.2,,Salt marshes,,2021,"Mensah, Kofi; Núñez, Zoë",
3,pub.3,,,Dunes,,2021,"Brandt, Ida",
"""
OPENALEX = """Title,Author,Author IDs,Year,DOI,Source
"Tides in ""shallow"" bays",Ida Brandt|Kofi Mensah,A7|A8,2019,https://doi.org/10.5555/tide.1,Coasts
Salt marshes,Kofi Mensah|Zoë Núñez,A8|A9,2021,https://doi.org/10.5555/salt.2,
Dunes,Ida Brandt,A7,2021,,
"""
CSL = json.dumps(
    [
        {
            "id": number,
            "title": title,
            "DOI": doi,
            "author": [dict(zip(("given", "family"), name.split(), strict=True)) for name in names],
            "editor": [{"literal": "Ed"}],
            "issued": issued,
        }
        for number, (title, doi, names, issued) in enumerate(
            [
                (
                    'Tides in "shallow" bays',
                    "10.5555/TIDE.1",
                    ["Ida Brandt", "Kofi Mensah"],
                    {"date-parts": [["2019"]]},
                ),
                ("Salt marshes", "10.5555/salt.2", ["Kofi Mensah", "Zoë Núñez"], {"date-parts": [[2021, 3]]}),
                ("Dunes", None, ["Ida Brandt"], {"raw": "Spring 2021"}),
            ]
        )
    ],
    indent=1,
    ensure_ascii=False,
)
# File name: (format name, content).
EXPORTS = {
    "papers.ris": ("ris", RIS),
    "pubmed.nbib": ("medline", MEDLINE),
    "savedrecs.txt": ("wos", WOS),
    "savedrecs.tsv": ("wos-table", WOS_TABLE),
    "savedrecs.bib": ("bibtex", WOS_BIBTEX),
    "scopus.bib": ("bibtex", SCOPUS_BIBTEX),
    "scopus.csv": ("scopus", SCOPUS),
    "old-scopus.csv": ("scopus", OLD_SCOPUS),
    "pubmed.csv": ("pubmed-csv", PUBMED_CSV),
    "zotero.csv": ("zotero", ZOTERO),
    "lens.csv": ("lens", LENS),
    "ieee.csv": ("ieee", IEEE),
    "dimensions.csv": ("dimensions", DIMENSIONS),
    "openalex.csv": ("openalex", OPENALEX),
    "library.json": ("csl-json", CSL),
}
