/** @file Renders the Vega-Lite charts of the statistics section. */

/** The resolution of a saved PNG file relative to the screen, which is enough for print. */
const PNG_SCALE = 3;
/** The pause after each chart, in which the page handles input. */
const CHART_DELAY_MS = 20;

const chartSpecs = JSON.parse(getElement("chart-specs").textContent);
const pendingFigures = [...document.querySelectorAll("figure[data-chart]")];
let isRenderingCharts = false;

/** Render one chart into its figure, with buttons that save it as SVG and PNG. */
async function renderChart(figure) {
  const name = figure.dataset.chart;
  const { view } = await vegaEmbed(figure.firstElementChild, chartSpecs[name], { renderer: "svg", actions: false });
  for (const [format, scale] of Object.entries({ svg: 1, png: PNG_SCALE })) {
    const saveChart = async () => downloadFile(`${name}.${format}`, await view.toImageURL(format, scale));
    figure.append(createButton(`Save ${format.toUpperCase()}`, saveChart));
  }
}

/** Render the pending charts one at a time. Stop when another view opens, because a hidden chart has no width. */
async function renderPendingCharts() {
  if (isRenderingCharts) return;
  isRenderingCharts = true;
  while (pendingFigures.length && !getElement("statistics").hidden) {
    await renderChart(pendingFigures.shift());
    await new Promise((resolve) => setTimeout(resolve, CHART_DELAY_MS));
  }
  isRenderingCharts = false;
  if (!pendingFigures.length) document.body.dataset.charts = "rendered";
}
