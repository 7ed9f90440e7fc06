/** @file Computes the colours, sizes, caption and legend of a scene. They do not depend on the camera. */

/**
 * @typedef {object} SceneStyle
 * @property {string} caption
 * @property {(Edge & {color: string, opacity: number, width: number})[]} lines In drawing order.
 * @property {{radius: number, fill: string, isFaded?: boolean}[]} markers One per node of the scene.
 * @property {LegendEntry[]} legend
 */

/**
 * @typedef {object} LegendEntry
 * @property {string} text
 * @property {string} [lineColor] Makes the swatch a line.
 * @property {string} [dotColor] Makes the swatch a circle.
 * @property {string} [href] The view that the entry links to.
 * @property {boolean} [endsLine] Whether a line break follows.
 */

const OTHER_GROUP_COLOR = "#fff";
const GROUP_LINE_STYLE = { color: "#7d8790", opacity: 0.3 };

// Sizes in pixels. A radius grows with the square root of the entity's size.
const MIN_RADIUS = 3;
const PERSON_RADIUS_RANGE = 7;
const GROUP_RADIUS_RANGE = 19;
const MAX_GROUP_LINE_WIDTH = 7;
/** Below 1, so that a line with few ties stays visible. */
const GROUP_LINE_WIDTH_EXPONENT = 0.7;
/** Widths are quantized, so that many lines share one SVG path. */
const TIE_WIDTH_STEP = 0.6;
const TIE_WIDTH_LEVELS = 4;

// Circles and lines are scaled down in a scene that has more than `threshold` of them.
const DENSE_NODES = { threshold: 200, scale: 0.65 };
const DENSE_TIES = { threshold: 1000, scale: 0.6 };
/** The opacity of n ties is min(maximum, base + gain / sqrt(n + 1)), so that many overlapping ties stay distinct. */
const TIE_OPACITY = { base: 0.15, gain: 14, maximum: 0.9 };
/** The relative opacity of the last category of a colouring, which holds the least important ties. */
const LAST_CATEGORY_OPACITY = 0.7;

/** Return the factor by which `count` circles or lines are scaled. */
const getDensityScale = (count, { threshold, scale }) => (count > threshold ? scale : 1);

/**
 * Return the style of a scene.
 * @param {Scene} scene
 * @param {boolean} isFiltered Whether to show only the ties that pass the tie filter.
 * @param {object} [coloring] The selected entry of `pageData.ties.colorings`.
 * @returns {SceneStyle}
 */
function computeStyle(scene, isFiltered, coloring) {
  const edges = scene.edges
    .map((edge) => ({ ...edge, count: isFiltered ? edge.keptCount : edge.count }))
    .filter((edge) => edge.count);
  const tieCount = edges.reduce((sum, edge) => sum + edge.count, 0);
  let caption = `${scene.subject}, with ${formatCount(tieCount, "tie")} between them`;
  if (isFiltered) caption += " that were kept";
  if (scene.kind === PERSON && tieCount > pageData.maxPlottedTies) {
    caption += `, of which the ${formatNumber(pageData.maxPlottedTies)} strongest are drawn`;
  }
  const style =
    scene.kind === PERSON ? computePersonStyle(scene, edges, isFiltered, coloring) : computeGroupStyle(scene, edges);
  return { caption: `${caption}.`, ...style };
}

/** Return the lines, markers and legend of a scene of groups, of which `edges` are visible. */
function computeGroupStyle(scene, edges) {
  const maxSize = getSize(scene.kind, 0);
  const maxTieCount = Math.max(1, ...scene.edges.map((edge) => edge.count));
  const lines = edges.map((edge) => {
    const relativeWidth = (edge.count / maxTieCount) ** GROUP_LINE_WIDTH_EXPONENT;
    return { ...edge, ...GROUP_LINE_STYLE, width: Math.ceil(10 * MAX_GROUP_LINE_WIDTH * relativeWidth) / 10 };
  });
  const markers = scene.nodes.map(({ code }) => ({
    radius: MIN_RADIUS + GROUP_RADIUS_RANGE * Math.sqrt(getSize(scene.kind, code) / maxSize),
    fill: pageData.groupColors[code] ?? OTHER_GROUP_COLOR,
  }));
  const filterSuffix = pageData.ties.filter ? " in all" : "";
  const legend = [
    { text: `A circle is a ${scene.kind}. The largest has ${formatNodeCount(maxSize)}.` },
    { text: `A line is the ties between two. The thickest has ${formatNumber(maxTieCount)}${filterSuffix}.` },
  ];
  return { lines, markers, legend };
}

/** Return the lines, markers and legend of a scene of people, of which `edges` are visible. */
function computePersonStyle(scene, edges, isFiltered, coloring) {
  const groupColors = assignGroupColors(scene);
  const fallbackColor = pageData.groups ? OTHER_GROUP_COLOR : pageData.defaultColors.node;
  const connectedNodes = new Set(edges.flatMap((edge) => [edge.source, edge.target]));
  const maxDegree = Math.max(1, ...scene.nodes.map((node) => getSize(PERSON, node.code)));
  const radiusScale = getDensityScale(scene.nodes.length, DENSE_NODES);
  const markers = scene.nodes.map(({ code }, index) => ({
    radius: radiusScale * (MIN_RADIUS + PERSON_RADIUS_RANGE * Math.sqrt(getSize(PERSON, code) / maxDegree)),
    fill: groupColors.get(getGroup(code)) ?? fallbackColor,
    isFaded: isFiltered && !connectedNodes.has(index),
  }));

  const legend = (coloring?.colors ?? []).map(([name, lineColor], category) => {
    const tieCount = edges.filter((edge) => getTieCategory(coloring, edge.tie) === category).length;
    return { lineColor, text: `${name} ${formatNumber(tieCount)}` };
  });
  if (coloring) legend.unshift({ text: `${capitalizeText(coloring.title)}:` });
  if (coloring?.note) legend.push({ text: coloring.note });
  const fadeNote = isFiltered ? " Faded ones keep none here." : "";
  legend.push({ text: `Thicker ties are stronger. Larger circles have more ties.${fadeNote}`, endsLine: true });
  const groupKind = pageData.groups?.kind;
  for (const [group, dotColor] of groupColors) {
    legend.push({ dotColor, text: getName(groupKind, group), href: getViewHash(groupKind, group) });
  }
  if (markers.some((marker) => marker.fill === OTHER_GROUP_COLOR)) {
    legend.push({ dotColor: OTHER_GROUP_COLOR, text: `other ${pageData.kinds[groupKind].pluralNoun}` });
  }
  return { lines: computeTieLines(edges.slice(0, pageData.maxPlottedTies), coloring), markers, legend };
}

/** Return a tie's index in `coloring.colors`. A tie without a value is in the last category. */
function getTieCategory(coloring, tie) {
  const category = arrays[coloring.codes][tie];
  return category === NULL_CODE ? coloring.colors.length - 1 : category;
}

/** Return a line per edge, whose width falls with its rank. The first category is drawn last, on top. */
function computeTieLines(edges, coloring) {
  const colors = coloring?.colors.map(([, color]) => color) ?? [pageData.defaultColors.tie];
  const opacity = Math.min(TIE_OPACITY.maximum, TIE_OPACITY.base + TIE_OPACITY.gain / Math.sqrt(edges.length + 1));
  const widthStep = getDensityScale(edges.length, DENSE_TIES) * TIE_WIDTH_STEP;
  const lines = edges.map((edge, rank) => {
    const category = coloring ? getTieCategory(coloring, edge.tie) : 0;
    // The cube reserves the wider lines for the few strongest ties. The 0.01 keeps rank 0 within the top level.
    const widthLevel = 1 + Math.floor((TIE_WIDTH_LEVELS - 0.01) * (1 - rank / edges.length) ** 3);
    return {
      ...edge,
      category,
      color: colors[category],
      opacity: category === colors.length - 1 ? LAST_CATEGORY_OPACITY * opacity : opacity,
      width: widthStep * widthLevel,
    };
  });
  return lines.sort((left, right) => right.category - left.category);
}

/**
 * Return a Map from group code to colour for the most frequent groups in a scene.
 * The largest groups of the network have the same colour in every scene. Others take the unused colours.
 */
function assignGroupColors(scene) {
  const memberCounts = new Map();
  for (const node of scene.nodes) {
    const group = getGroup(node.code);
    if (group !== NULL_CODE) memberCounts.set(group, (memberCounts.get(group) ?? 0) + 1);
  }
  const palette = pageData.groupColors;
  const coloredGroups = [...memberCounts.keys()]
    .sort((left, right) => memberCounts.get(right) - memberCounts.get(left) || left - right)
    .slice(0, palette.length);
  const unusedColors = palette.filter((_, group) => !coloredGroups.includes(group));
  return new Map(coloredGroups.map((group) => [group, palette[group] ?? unusedColors.pop()]));
}
