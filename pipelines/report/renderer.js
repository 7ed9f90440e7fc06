/** @file Renders a styled scene as SVG, for the page and for a saved file. All lengths are in pixels. */

/**
 * @typedef {object} Camera
 * @property {number} x The scene coordinate at the centre of the plot.
 * @property {number} y
 * @property {number} zoom 1 shows the whole scene.
 */

/** @typedef {{left: number, top: number, width: number, height: number}} Box */

const FONT_FAMILY = "Helvetica, Arial, sans-serif";
const CIRCLE_OUTLINE = { stroke: "#444", "stroke-width": 0.6 };
const LABEL_HALO = { stroke: "#fff", "stroke-width": 3, "stroke-linejoin": "round", opacity: 0.9 };
const FADED_OPACITY = 0.25;

// The margins keep circles and labels at the border inside the plot.
const PERSON_SCENE_MARGIN = { x: 50, y: 44 };
const GROUP_SCENE_WIDTH_FRACTION = 0.9;
/** In a narrower plot, circles shrink in proportion. */
const FULL_RADIUS_PLOT_WIDTH = 520;
/** Below 1, so that zooming in separates the circles. */
const RADIUS_ZOOM_EXPONENT = 0.35;
/** The offset of the control point of an edge between groups, relative to its length. */
const GROUP_EDGE_CURVATURE = 1 / 6;

const LABEL_FONT_SIZE = 11;
const NARROW_PLOT = { maxWidth: 450, fontSize: 9.5 };
const LABEL_LEADING = 1.5;
const LABEL_PADDING = 3;
/** The position of the baseline within a line of text. */
const BASELINE_FRACTION = 0.8;
const BOLD_WIDTH_FACTOR = 1.15;
const MAX_PERSON_LABEL_WIDTH = 180;
const MAX_GROUP_LABEL_LINES = 3;
/** A group's label fills one cell of the grid, less a gap. */
const GROUP_LABEL = { plotWidthFraction: 0.18, gap: 4 };
/** The plot area per label, which keeps labels from hiding a large scene. */
const AREA_PER_LABEL = { overview: 20000, members: 6500 };

const SAVED_FIGURE = { width: 800, plotHeight: 680, margin: 10, legendGap: 8, bottomMargin: 24 };
const SAVED_LEGEND = { fontSize: 12, baseline: 10.5, lineHeight: 19, swatchWidth: 19, entryGap: 14 };

const measuringContext = createHtml("canvas", {}).getContext("2d");

/** Return the rendered width of `text`. */
function measureText(text, fontSize) {
  measuringContext.font = `${fontSize}px ${FONT_FAMILY}`;
  return measuringContext.measureText(text).width;
}

/** Return `text` with the characters that XML cannot represent replaced by U+FFFD. */
const sanitizeText = (text) => text.replace(/[\0-\x1f\ufffe\uffff]/g, "\ufffd");

/** Return `text`, shortened with an ellipsis if it is wider than `maxWidth`. */
function truncateText(text, fontSize, maxWidth) {
  const characters = [...text];
  const fittingCount = Math.floor((characters.length * maxWidth) / measureText(text, fontSize));
  if (fittingCount < characters.length) return `${characters.slice(0, Math.max(1, fittingCount - 2)).join("")}…`;
  return text;
}

/** Return `text` as at most three lines of at most `maxWidth`. An opening parenthesis starts a line. */
function wrapText(text, fontSize, maxWidth) {
  let lines = [];
  for (const word of text.split(" ")) {
    const fitsOnLine =
      lines.length && !word.startsWith("(") && measureText(`${lines.at(-1)} ${word}`, fontSize) <= maxWidth;
    lines.push(fitsOnLine ? `${lines.pop()} ${word}` : word);
  }
  if (lines.length > MAX_GROUP_LABEL_LINES) lines = [lines[0], `${lines[1]}…`, lines.at(-1)];
  return lines.map((line) => truncateText(line, fontSize, maxWidth));
}

/** Return the `x`, `y` and `radius` of each node in a plot of the given size. */
function projectNodes(scene, style, camera, width, height) {
  const isPersonScene = scene.kind === PERSON;
  const sceneWidth = isPersonScene ? width - PERSON_SCENE_MARGIN.x : GROUP_SCENE_WIDTH_FRACTION * width;
  const sceneHeight = isPersonScene ? height - PERSON_SCENE_MARGIN.y : height;
  const radiusScale = Math.min(1, width / FULL_RADIUS_PLOT_WIDTH) * camera.zoom ** RADIUS_ZOOM_EXPONENT;
  return scene.nodes.map(({ x, y }, index) => ({
    x: width / 2 + (x - camera.x) * sceneWidth * camera.zoom,
    y: height / 2 + (y - camera.y) * sceneHeight * camera.zoom,
    radius: style.markers[index].radius * radiusScale,
  }));
}

/** Return the node indices by label priority. In a large scene, every group gets one label before any gets two. */
function getLabelOrder(scene) {
  const indices = createRange(scene.nodes.length);
  if (scene.nodes.length <= MAX_PLOTTED_MEMBERS) return indices;
  const memberCounts = new Map();
  const ranksInGroup = scene.nodes.map(({ code }) => {
    const rank = memberCounts.get(getGroup(code)) ?? 0;
    memberCounts.set(getGroup(code), rank + 1);
    return rank;
  });
  return indices.sort((left, right) => ranksInGroup[left] - ranksInGroup[right]);
}

/** Return the maximum number of labels for a scene that covers `area` at the current zoom. */
function getMaxLabelCount(scene, area) {
  if (scene.nodes.length > MAX_PLOTTED_MEMBERS) return area / AREA_PER_LABEL.overview;
  if (scene.nodes.length > MAX_PLOTTED_PARTNERS + 1) return area / AREA_PER_LABEL.members;
  return Infinity;
}

/** Return whether two boxes intersect. */
const hasOverlap = (first, second) =>
  first.left < second.left + second.width &&
  second.left < first.left + first.width &&
  first.top < second.top + second.height &&
  second.top < first.top + first.height;

/** Return the boxes of the given size below, right of, left of and above a circle, in order of preference. */
function getCandidateBoxes({ x, y, radius }, width, height, plotWidth) {
  const centeredLeft = clampValue(x - width / 2, 0, plotWidth - width);
  return [
    [centeredLeft, y + radius + 1],
    [x + radius + 1, y - height / 2],
    [x - radius - width - 1, y - height / 2],
    [centeredLeft, y - radius - height - 1],
  ].map(([left, top]) => ({ left, top, width, height }));
}

/**
 * Place labels greedily, and return the `box`, `lines`, `fontSize` and `isBold` of each.
 * A label takes the candidate box that overlaps no earlier label and the fewest circles. A group's label is always
 * below its circle. Zooming in allows more labels.
 */
function placeLabels(scene, circles, zoom, plotWidth, plotHeight) {
  const isGroupScene = scene.kind !== PERSON;
  const fontSize = plotWidth < NARROW_PLOT.maxWidth ? NARROW_PLOT.fontSize : LABEL_FONT_SIZE;
  const maxLabelCount = getMaxLabelCount(scene, plotWidth * plotHeight * zoom ** 2);
  const circleBoxes = circles.map(({ x, y, radius }) => ({
    left: x - radius,
    top: y - radius,
    width: 2 * radius,
    height: 2 * radius,
  }));
  const countCoveredCircles = (box) => circleBoxes.filter((circleBox) => hasOverlap(circleBox, box)).length;
  const isInsidePlot = ({ left, top, width, height }) =>
    left >= 0 && top >= 0 && left + width <= plotWidth && top + height <= plotHeight;
  const labels = [];
  for (const index of getLabelOrder(scene)) {
    if (labels.length >= maxLabelCount) break;
    const circle = circles[index];
    if (!isInsidePlot({ left: circle.x, top: circle.y, width: 0, height: 0 })) continue;
    const name = sanitizeText(getName(scene.kind, scene.nodes[index].code));
    const lines = isGroupScene
      ? wrapText(name, fontSize, GROUP_LABEL.plotWidthFraction * plotWidth * zoom - GROUP_LABEL.gap)
      : [truncateText(name, fontSize, MAX_PERSON_LABEL_WIDTH)];
    const isBold = scene.isEgoNetwork && index === 0;
    const textWidth = Math.max(...lines.map((line) => measureText(line, fontSize)));
    const width = textWidth * (isBold ? BOLD_WIDTH_FACTOR : 1) + LABEL_PADDING;
    const candidates = getCandidateBoxes(circle, width, lines.length * (fontSize + LABEL_LEADING), plotWidth);
    const [box] = (isGroupScene ? candidates.slice(0, 1) : candidates)
      .filter((candidate) => isInsidePlot(candidate) && !labels.some((label) => hasOverlap(candidate, label.box)))
      .sort((left, right) => countCoveredCircles(left) - countCoveredCircles(right));
    if (box) labels.push({ box, lines, fontSize, isBold });
  }
  return labels;
}

/** Return a label's white halo and its text. They are two elements because some editors do not support paint-order. */
function renderLabel({ box, lines, fontSize, isBold }) {
  const createSpans = () =>
    lines.map((line, index) => {
      const y = box.top + (index + BASELINE_FRACTION) * (fontSize + LABEL_LEADING);
      return createSvg("tspan", { x: box.left + box.width / 2, y }, line);
    });
  const font = { "font-size": fontSize, "font-weight": isBold ? "bold" : "normal", "text-anchor": "middle" };
  return [
    createSvg("text", { ...font, ...LABEL_HALO }, createSpans()),
    createSvg("text", { ...font, fill: "#1c1c1c", class: "node-label" }, createSpans()),
  ];
}

/** Return the SVG path data of a straight or curved edge between two points. */
function formatEdgePath(start, end, isCurved) {
  const formatPoint = ({ x, y }) => `${x.toFixed(1)} ${y.toFixed(1)}`;
  if (!isCurved) return `M${formatPoint(start)}L${formatPoint(end)}`;
  const controlPoint = {
    x: (start.x + end.x) / 2 + (end.y - start.y) * GROUP_EDGE_CURVATURE,
    y: (start.y + end.y) / 2 - (end.x - start.x) * GROUP_EDGE_CURVATURE,
  };
  return `M${formatPoint(start)}Q${formatPoint(controlPoint)} ${formatPoint(end)}`;
}

/** Return one path element per distinct line style. One element per line would make panning slow. */
function renderLines(lines, circles, isCurved) {
  const pathsByStyle = new Map();
  for (const { source, target, color, opacity, width } of lines) {
    const styleKey = `${color} ${opacity} ${width}`;
    if (!pathsByStyle.has(styleKey)) {
      pathsByStyle.set(styleKey, { d: "", stroke: color, "stroke-opacity": opacity, "stroke-width": width });
    }
    pathsByStyle.get(styleKey).d += formatEdgePath(circles[source], circles[target], isCurved);
  }
  return [...pathsByStyle.values()].map((attributes) => createSvg("path", attributes));
}

/** Return the SVG element of a scene as `camera` shows it. The first node is drawn last, on top. */
function renderScene(scene, style, camera, width, height) {
  const circles = projectNodes(scene, style, camera, width, height);
  const circleElements = circles.map(({ x, y, radius }, index) => {
    const { fill, isFaded } = style.markers[index];
    const opacity = isFaded ? FADED_OPACITY : 1;
    return createSvg("circle", { cx: x.toFixed(1), cy: y.toFixed(1), r: radius.toFixed(1), fill, opacity });
  });
  // On the grid of groups, a straight edge would pass through a third group.
  const isCurved = scene.kind !== PERSON;
  return createSvg(
    "svg",
    { width, height, "font-family": FONT_FAMILY },
    createSvg("g", { fill: "none" }, renderLines(style.lines, circles, isCurved)),
    createSvg("g", CIRCLE_OUTLINE, circleElements.reverse()),
    placeLabels(scene, circles, camera.zoom, width, height).map(renderLabel),
  );
}

/** Return the swatch of a legend entry with its top left corner at `x` and `y`, or null if the entry has none. */
function renderSwatch({ lineColor, dotColor }, x = 0, y = 0) {
  if (lineColor) return createSvg("rect", { x, y: y + 4.5, width: 14, height: 3, fill: lineColor });
  if (dotColor) return createSvg("circle", { cx: x + 7, cy: y + 6, r: 5, fill: dotColor, ...CIRCLE_OUTLINE });
  return null;
}

/** Return a standalone SVG of the scene with its caption and legend below, at a size independent of the screen. */
function renderSavedFigure(scene, style, camera) {
  const { width, plotHeight, margin, legendGap, bottomMargin } = SAVED_FIGURE;
  const { fontSize, baseline, lineHeight, swatchWidth, entryGap } = SAVED_LEGEND;
  const legendElements = [];
  let x = margin;
  let y = plotHeight + legendGap;
  const breakLine = () => {
    x = margin;
    y += lineHeight;
  };
  for (const entry of [{ text: style.caption, endsLine: true }, ...style.legend]) {
    const text = sanitizeText(entry.text);
    const indent = entry.lineColor || entry.dotColor ? swatchWidth : 0;
    const entryWidth = indent + measureText(text, fontSize);
    if (x > margin && x + entryWidth > width - margin) breakLine();
    const textElement = createSvg("text", { x: x + indent, y: y + baseline, "font-size": fontSize }, text);
    legendElements.push(renderSwatch(entry, x, y), textElement);
    if (entry.endsLine) breakLine();
    else x += entryWidth + entryGap;
  }
  const height = y + bottomMargin;
  return createSvg(
    "svg",
    { width, height, viewBox: `0 0 ${width} ${height}`, "font-family": FONT_FAMILY },
    createSvg("rect", { width, height, fill: "#fff" }),
    renderScene(scene, style, camera, width, plotHeight),
    legendElements,
  );
}
