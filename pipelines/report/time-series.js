/** @file Draws the bar chart of a panel that is a time series. */

/** The fraction of a period's width that its bar fills. */
const BAR_WIDTH = 0.85;
/** With more periods than this, a bar is wider than its period, so that it stays visible. */
const MAX_DISTINCT_BARS = 400;

/** Return a bar chart of the second column of `panel` over all periods of the log, for the `rows` of one view. */
function renderTimeSeries(panel, rows) {
  const [periodColumn, valueColumn] = panel.columns;
  const labels = periodColumn.texts;
  const points = rows.map((row) => {
    const text = valueColumn.texts[arrays[valueColumn.codes][row]];
    return { period: arrays[periodColumn.codes][row], text, value: Number(text.replaceAll(",", "")) };
  });
  const peak = points.reduce((highest, point) => (point.value > highest.value ? point : highest));
  if (!peak.value) return null;
  const width = Math.max(BAR_WIDTH, labels.length / MAX_DISTINCT_BARS);
  const bars = points.map(({ period, text, value }) => {
    const height = value / peak.value;
    const title = createSvg("title", {}, `${labels[period]}: ${text}`);
    return createSvg("rect", { x: period, y: 1 - height, width, height }, title);
  });
  const peakText = `peak: ${peak.text} (${labels[peak.period]})`;
  const attributes = {
    viewBox: `0 0 ${labels.length - 1 + width} 1`,
    preserveAspectRatio: "none",
    role: "img",
    "aria-label": `${capitalizeText(valueColumn.name)} by period, ${peakText}`,
  };
  const captions = [labels[0], peakText, labels.at(-1)].map((text) => createHtml("span", {}, text));
  const caption = createHtml("figcaption", { class: "note" }, captions);
  return createHtml("figure", { class: "time-series" }, createSvg("svg", attributes, bars), caption);
}
