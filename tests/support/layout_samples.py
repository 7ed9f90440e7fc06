"""One small input for each parser of graphs and matrices. All people are fictional."""

GEXF = """<?xml version="1.0" encoding="UTF-8"?>
<gexf xmlns="http://www.gexf.net/1.2draft" version="1.2">
<graph mode="dynamic" defaultedgetype="directed" timeformat="date">
<attributes class="node"><attribute id="0" title="team" type="string"><default>red</default></attribute></attributes>
<attributes class="edge" mode="dynamic"><attribute id="w" title="Weight" type="float"/></attributes>
<nodes>
<node id="1" label="Al"/><node id="2" label="Di"/><node id="4" label="Fu"/>
<node id="3" label="Ed" start="2022-06-04"><attvalues><attvalue for="0" value="blue"/></attvalues></node>
</nodes>
<edges>
<edge source="1" target="2"><spells><spell start="2022-06-01" end="2022-06-02"/>
<spell start="2022-06-04" endopen="2022-06-06"/></spells></edge>
<edge source="2" target="3"><attvalues>
<attvalue for="w" value="3" start="2022-06-05" end="2022-06-05"/></attvalues></edge>
<edge source="3" target="1"/>
</edges></graph></gexf>
"""
GRAPHML = """<graphml xmlns="http://graphml.graphdrawing.org/xmlns">
<key id="a" for="node" attr.name="name"/><key id="b" for="edge" attr.name="year"/>
<key id="c" for="edge" attr.name="weight"><default>2</default></key>
<graph edgedefault="undirected">
<node id="n0"><data key="a">al</data></node><node id="n1"><data key="a">di</data></node>
<node id="n2"><data key="a">ed</data></node>
<edge source="n0" target="n1"><data key="b">2020</data></edge>
<edge source="n1" target="n2"><data key="b">2021</data><data key="c">5</data></edge>
</graph></graphml>
"""
NETWORKX_EDGE_LIST = """# written by a script
al di {'date': datetime.date(2022, 6, 1), 'weight': np.float64(2.5)}
di ed {'date': '2022-06-02'}
"""
TIMESET = """Source,Target,Type,timeset,Weight
al,di,Undirected,"<[1.0, 2.0]; [4.0, 4.0]>","<[1.0, 2.0, 3.0]; [4.0, 4.0, 5.0]>"
di,ed,Undirected,"<[3.0, Infinity]>",
"""
WRITE_TABLE = """"from" "to" "time" "note"
"4" "al" "di" 2022-06-01 10:00:00 "a \\"b\\""
"2" "di" "ed" 2022-06-02 11:30:00 NA
"""
ADJACENCY_MATRIX = ",al,di,ed\nal,-,2,0\ned,1,0,-\ndi,0,-,3\n"
GROUP_BY_INDIVIDUAL = "date,site,101,102,103\n2022-06-01,x,1,1,0\n2022-06-02,y,1,1,1\n"
INDIVIDUAL_BY_GROUP = "name,2022-06-01,2022-06-02,2022-06-03\nal,x,x,\ndi,x,,x\ned,,x,x\nfu,,,x\n"

LAYOUT_SAMPLES = {
    "graph.gexf": GEXF,
    "graph.graphml": GRAPHML,
    "graph.edgelist": NETWORKX_EDGE_LIST,
    "timeset.csv": TIMESET,
    "table.txt": WRITE_TABLE,
    "adjacency.csv": ADJACENCY_MATRIX,
    "groups.csv": GROUP_BY_INDIVIDUAL,
    "attendance.csv": INDIVIDUAL_BY_GROUP,
}
