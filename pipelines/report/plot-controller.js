/** @file The interactive network plot: its controls, saving, and panning and zooming by mouse, keyboard and touch. */

const DEFAULT_CAMERA = { x: 0.5, y: 0.5, zoom: 1 };
const MAX_ZOOM = 40;
const ZOOM_STEP = 1.5;
/** The wheel delta that zooms by a factor of e, and the largest exponent of one wheel event. */
const WHEEL_ZOOM = { deltaScale: 100, maxExponent: 0.3 };

// Distances in pixels.
const PAN_STEP = 60;
/** A pointer this close to a circle hits it, which suits a finger. */
const HIT_TOLERANCE = 12;
/** A pointer that moves this far drags instead of clicking. */
const DRAG_THRESHOLD = 8;

/** Return the Euclidean distance between two points. */
const computeDistance = (first, second) => Math.hypot(first.x - second.x, first.y - second.y);

/** Return the position of a pointer event relative to its target. */
const getEventPoint = (event) => ({ x: event.offsetX, y: event.offsetY });

/** Return the elements of a legend entry on the page. */
function renderLegendEntry(entry) {
  const swatch = renderSwatch(entry);
  const content = [swatch && createSvg("svg", { width: 18, height: 12 }, swatch), entry.text];
  const element = entry.href ? createHtml("a", { href: entry.href }, content) : createHtml("span", {}, content);
  return entry.endsLine ? [element, createHtml("br", {})] : [element];
}

/** Holds the current scene, style and camera of the page's one plot, and handles its input. */
class PlotController {
  #container = getElement("plot");
  #scene = null;
  #requestedScene = null;
  #style = null;
  #camera = DEFAULT_CAMERA;
  #animationFrame = 0;
  /** The position of each pressed pointer, by pointer id. */
  #pointers = new Map();
  #dragDistance = 0;

  constructor() {
    this.#bindPointers();
    this.#bindKeyboard();
    this.#bindControls();
    new ResizeObserver(() => this.#scene && this.#renderPlot()).observe(this.#container);
  }

  /** Show a scene or a promise of one, or hide the plot if there is none. */
  async showScene(requestedScene) {
    getElement("network").hidden = !requestedScene;
    this.#requestedScene = requestedScene;
    const scene = await requestedScene;
    // The reader may have opened another view while the layout was computed.
    if (!scene || scene === this.#scene || this.#requestedScene !== requestedScene) return;
    this.#scene = scene;
    this.#camera = DEFAULT_CAMERA;
    this.#updateStyle();
  }

  /** Replace the plot's SVG, unless the plot is hidden. */
  #renderPlot() {
    const { clientWidth, clientHeight } = this.#container;
    if (!clientWidth) return;
    this.#container.replaceChildren(renderScene(this.#scene, this.#style, this.#camera, clientWidth, clientHeight));
    // One finger scrolls the page until the reader has zoomed in.
    this.#container.style.touchAction = this.#camera.zoom > 1 ? "none" : "pan-y";
  }

  /** Recompute the style from the controls, and render the caption, the legend and the plot. */
  #updateStyle() {
    const { colorings } = pageData.ties;
    const coloring = colorings[getElement("coloring").selectedIndex];
    this.#style = computeStyle(this.#scene, getElement("tie-filter")?.checked, coloring);
    getElement("coloring-label").hidden = this.#scene.kind !== PERSON || colorings.length < 2;
    getElement("caption").textContent = this.#style.caption;
    getElement("legend").replaceChildren(...this.#style.legend.flatMap(renderLegendEntry));
    this.#renderPlot();
  }

  /** Move the camera, keeping its centre within the scene, and render in the next animation frame. */
  #setCamera({ x, y, zoom }) {
    this.#camera = { x: clampValue(x, 0, 1), y: clampValue(y, 0, 1), zoom };
    cancelAnimationFrame(this.#animationFrame);
    this.#animationFrame = requestAnimationFrame(() => this.#renderPlot());
  }

  /** Move the scene right and down by a number of pixels. */
  #panBy(deltaX, deltaY) {
    const { x, y, zoom } = this.#camera;
    const { clientWidth, clientHeight } = this.#container;
    this.#setCamera({ x: x - deltaX / clientWidth / zoom, y: y - deltaY / clientHeight / zoom, zoom });
  }

  /** Multiply the zoom by `factor`. The point `anchor`, in pixels and by default the centre, does not move. */
  #zoomBy(factor, anchor) {
    const { clientWidth, clientHeight } = this.#container;
    anchor ??= { x: clientWidth / 2, y: clientHeight / 2 };
    const zoom = clampValue(this.#camera.zoom * factor, 1, MAX_ZOOM);
    const extentChange = 1 / this.#camera.zoom - 1 / zoom;
    this.#setCamera({
      x: this.#camera.x + (anchor.x / clientWidth - 0.5) * extentChange,
      y: this.#camera.y + (anchor.y / clientHeight - 0.5) * extentChange,
      zoom,
    });
  }

  /** Return the node whose circle is nearest to `point`, or null if none is within HIT_TOLERANCE. */
  #findNode(point) {
    const { clientWidth, clientHeight } = this.#container;
    const circles = projectNodes(this.#scene, this.#style, this.#camera, clientWidth, clientHeight);
    const distances = circles.map((circle) => computeDistance(circle, point) - circle.radius);
    const minDistance = Math.min(...distances);
    return minDistance < HIT_TOLERANCE ? this.#scene.nodes[distances.indexOf(minDistance)] : null;
  }

  /** Set the tooltip and the cursor for the node under the pointer. */
  #handleHover(event) {
    const node = this.#findNode(getEventPoint(event));
    const { kind } = this.#scene;
    this.#container.title = node ? `${getName(kind, node.code)}\n${describeEntity(kind, node.code)}` : "";
    this.#container.style.cursor = node ? "pointer" : "";
  }

  /** Pan with a pressed pointer, and zoom if a second one is pressed. */
  #handleDrag(event) {
    const previous = this.#pointers.get(event.pointerId);
    const current = getEventPoint(event);
    const second = [...this.#pointers].find(([pointerId]) => pointerId !== event.pointerId)?.[1];
    this.#pointers.set(event.pointerId, current);
    this.#dragDistance += computeDistance(previous, current);
    this.#panBy((current.x - previous.x) / this.#pointers.size, (current.y - previous.y) / this.#pointers.size);
    if (!second) return;
    // The added pixel prevents a division by zero.
    const factor = (computeDistance(current, second) + 1) / (computeDistance(previous, second) + 1);
    this.#zoomBy(factor, { x: (current.x + second.x) / 2, y: (current.y + second.y) / 2 });
  }

  /** Zoom on the wheel with Ctrl, which is also how a trackpad reports a pinch. The wheel alone scrolls the page. */
  #handleWheel(event) {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    const { deltaScale, maxExponent } = WHEEL_ZOOM;
    this.#zoomBy(Math.exp(clampValue(-event.deltaY / deltaScale, -maxExponent, maxExponent)), getEventPoint(event));
  }

  /** Register the handlers for mouse and touch. */
  #bindPointers() {
    const container = this.#container;
    container.onpointerdown = (event) => {
      if (event.button) return;
      if (!this.#pointers.size) this.#dragDistance = 0;
      this.#pointers.set(event.pointerId, getEventPoint(event));
      container.setPointerCapture(event.pointerId);
    };
    container.onpointerup = container.onpointercancel = (event) => this.#pointers.delete(event.pointerId);
    container.onpointermove = (event) =>
      this.#pointers.has(event.pointerId) ? this.#handleDrag(event) : this.#handleHover(event);
    container.onclick = (event) => {
      const node = this.#dragDistance < DRAG_THRESHOLD && this.#findNode(getEventPoint(event));
      if (node) navigateTo(getViewHash(this.#scene.kind, node.code));
    };
    const preventPageZoom = (event) => {
      if (event.touches.length > 1 && event.cancelable) event.preventDefault();
    };
    container.addEventListener("touchmove", preventPageZoom, { passive: false });
    container.addEventListener("wheel", (event) => this.#handleWheel(event), { passive: false });
  }

  /** Register the keyboard shortcuts, which apply while the plot has the focus. */
  #bindKeyboard() {
    const actionsByKey = {
      ArrowLeft: () => this.#panBy(PAN_STEP, 0),
      ArrowRight: () => this.#panBy(-PAN_STEP, 0),
      ArrowUp: () => this.#panBy(0, PAN_STEP),
      ArrowDown: () => this.#panBy(0, -PAN_STEP),
      "+": () => this.#zoomBy(ZOOM_STEP),
      "=": () => this.#zoomBy(ZOOM_STEP),
      "-": () => this.#zoomBy(1 / ZOOM_STEP),
      0: () => this.#setCamera(DEFAULT_CAMERA),
    };
    this.#container.onkeydown = (event) => {
      if (!actionsByKey[event.key] || event.ctrlKey || event.metaKey || event.altKey) return;
      event.preventDefault();
      actionsByKey[event.key]();
    };
  }

  /** Register the handlers of the buttons, the tie filter and the colouring selector. */
  #bindControls() {
    getElement("zoom-in").onclick = () => this.#zoomBy(ZOOM_STEP);
    getElement("zoom-out").onclick = () => this.#zoomBy(1 / ZOOM_STEP);
    getElement("reset").onclick = () => this.#setCamera(DEFAULT_CAMERA);
    getElement("save-svg").onclick = () => downloadFile("network.svg", this.#createSvgUrl());
    getElement("save-png").onclick = () => this.#savePng();
    for (const id of ["tie-filter", "coloring"]) getElement(id)?.addEventListener("change", () => this.#updateStyle());
  }

  /** Return a blob URL of the current plot as a standalone SVG file. */
  #createSvgUrl() {
    const markup = new XMLSerializer().serializeToString(renderSavedFigure(this.#scene, this.#style, this.#camera));
    return URL.createObjectURL(new Blob([markup], { type: "image/svg+xml" }));
  }

  /** Rasterize the standalone SVG and save it as PNG. */
  async #savePng() {
    const image = createHtml("img", { src: this.#createSvgUrl() });
    await image.decode();
    const canvas = createHtml("canvas", { width: PNG_SCALE * image.width, height: PNG_SCALE * image.height });
    canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height);
    downloadFile("network.png", canvas.toDataURL());
  }
}
