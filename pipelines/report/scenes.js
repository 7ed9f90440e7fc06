/** @file Selects the nodes and edges of a plot. Their positions are defined by tieframe.results.layout. */

/**
 * @typedef {object} Scene The content of one plot.
 * @property {string} kind The kind of entity that the nodes represent.
 * @property {{code: number, x: number, y: number}[]} nodes Coordinates are in [0, 1].
 * @property {Edge[]} edges Between people, they are sorted from the strongest.
 * @property {string} subject The start of the caption, for example "All 384 people".
 * @property {boolean} [isEgoNetwork] Whether the first node is the person whose partners the others are.
 */

/**
 * @typedef {object} Edge A tie between two people, or all ties between two groups.
 * @property {number} source An index into the scene's nodes.
 * @property {number} target An index into the scene's nodes.
 * @property {number} count The number of ties.
 * @property {number} keptCount The number of ties that pass the tie filter.
 * @property {number} [tie] The index of the tie, between people.
 */

// Larger subgraphs are unreadable, and slow to lay out.
const MAX_PLOTTED_PARTNERS = 60;
const MAX_PLOTTED_MEMBERS = 150;

/** Return the scene of the subgraph that `people` induce, without positions. */
function buildSubgraphScene(people, subject) {
  const nodeIndices = new Map(people.map((person, index) => [person, index]));
  const edges = findTies((source, target) => nodeIndices.has(source) && nodeIndices.has(target)).map((tie) => {
    const [source, target] = getEndpoints(tie).map((person) => nodeIndices.get(person));
    return { tie, source, target, count: 1, keptCount: Number(isTieKept(tie)) };
  });
  return { kind: PERSON, nodes: people.map((code) => ({ code })), edges, subject };
}

/** Return the scene of the home view, whose positions are precomputed. */
function buildOverviewScene() {
  const { groupTies } = pageData.overview;
  const nodes = pageData.overview.nodes.map(([code, x, y]) => ({ code, x, y }));
  const kind = groupTies ? pageData.groups.kind : PERSON;
  const { totalCount, pluralNoun } = pageData.kinds[kind];
  const subject =
    nodes.length < totalCount
      ? `The ${nodes.length} ${describeSortOrder(kind)} of ${formatNumber(totalCount)} ${pluralNoun}`
      : `All ${totalCount} ${pluralNoun}`;
  if (groupTies) {
    const edges = groupTies.map(([source, target, count, keptCount]) => ({ source, target, count, keptCount }));
    return { kind, nodes, edges, subject };
  }
  const people = nodes.map((node) => node.code);
  return { ...buildSubgraphScene(people, subject), nodes };
}

/** Return the adjective for the entities of `kind` that have the lowest codes. */
const describeSortOrder = (kind) => (kind === PERSON ? "most active" : "largest");

/** Return a promise of the scene of a person and their strongest partners. */
function buildEgoScene(person) {
  const partners = findIncidentTies(person)
    .slice(0, MAX_PLOTTED_PARTNERS)
    .map((tie) => getPartner(tie, person));
  const degree = getSize(PERSON, person);
  const selection =
    partners.length < degree
      ? `the ${partners.length} strongest of ${formatNumber(degree)} partners`
      : formatCount(degree, "partner");
  const scene = buildSubgraphScene([person, ...partners], `${getName(PERSON, person)} and ${selection}`);
  return applyLayout({ ...scene, isEgoNetwork: true });
}

/** Return a promise of the scene of the first people in a list. */
function buildMemberScene(people) {
  const plottedPeople = people.slice(0, MAX_PLOTTED_MEMBERS);
  const subject =
    plottedPeople.length < people.length
      ? `The first ${plottedPeople.length} of the ${formatNodeCount(people.length)} listed`
      : `The ${formatNodeCount(plottedPeople.length)} listed`;
  return applyLayout(buildSubgraphScene(plottedPeople, subject));
}

/** Return a promise of `scene` with the positions that the specification of `build_subgraph_layout_spec` computes. */
async function applyLayout(scene) {
  const groups = scene.nodes.map((node) => getGroup(node.code));
  const values = {
    nodes: scene.nodes.map((_, index) => ({ isPinned: scene.isEgoNetwork && index === 0 })),
    edges: scene.edges.map(({ source, target }) => ({
      source,
      target,
      isInterGroup: pageData.groups?.isCohesive && groups[source] !== groups[target],
    })),
  };
  const spec = {
    signals: [{ name: "nodeCount", value: scene.nodes.length }],
    data: pageData.layoutSpec.data.map((dataSet) => ({ ...dataSet, values: values[dataSet.name] })),
  };
  const { view } = await vegaEmbed(createHtml("div", {}), spec, { mode: "vega", renderer: "svg", actions: false });
  const nodes = view.data("nodes").map(({ unitX, unitY }, index) => ({ ...scene.nodes[index], x: unitX, y: unitY }));
  view.finalize();
  return { ...scene, nodes };
}
