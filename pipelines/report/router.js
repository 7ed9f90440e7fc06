/**
 * @file Starts the page, and shows the view that the URL fragment names, for example #person/Ada.
 * Any other fragment is the id of an element in the home view.
 */

const HOME_TITLE = document.title;
const plotController = pageData.ties && new PlotController();
const overviewScene = pageData.ties && buildOverviewScene();
let previousWindowWidth = innerWidth;

/** Return the decoded segments of the URL fragment. A malformed fragment is treated as empty. */
function parseHash() {
  try {
    return location.hash.slice(1).split("/").map(decodeURIComponent);
  } catch {
    return [""];
  }
}

/** Show the view of the current URL, and scroll to the saved position, to the named element, or to the top. */
function renderRoute() {
  const [route, key] = parseHash();
  const view = resolveView(route, key);
  for (const element of document.querySelectorAll(".home")) element.hidden = Boolean(view);
  getElement("heading").hidden = getElement("panels").hidden = !view;
  document.title = view ? `${view.title} - ${HOME_TITLE}` : HOME_TITLE;
  plotController?.showScene(view ? view.scene : overviewScene);
  if (view) {
    const title = createHtml("h1", { tabindex: -1 }, view.title);
    getElement("heading").replaceChildren(title, createNote(view.subtitle));
    getElement("panels").replaceChildren(createHtml("div", {}, view.panels));
    title.focus({ preventScroll: true });
  } else {
    // Charts resize with the window, but cannot while they are hidden.
    if (previousWindowWidth !== innerWidth) dispatchEvent(new Event("resize"));
    renderPendingCharts();
  }
  previousWindowWidth = innerWidth;
  const scrollTarget = !view && route && getElement(route);
  if (scrollTarget && !history.state) scrollTarget.scrollIntoView();
  else scrollTo(0, history.state?.scrollY ?? 0);
}

/** Open the view of a URL fragment. The current scroll position is saved for the Back button. */
function navigateTo(hash) {
  history.replaceState({ scrollY }, "");
  if (hash === location.hash) history.replaceState(null, "", hash);
  else history.pushState(null, "", hash);
  renderRoute();
}

/** Route a click on an internal link, unless a modifier key asks for a new tab or window. */
function handleLinkClick(event) {
  const hash = event.target.closest("a[href^='#']")?.getAttribute("href");
  if (!hash || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  navigateTo(hash);
}

/** Select the methods paragraph and copy it to the clipboard, if the browser allows that. */
async function copyMethodsParagraph() {
  const paragraph = getElement("methods-paragraph");
  const status = getElement("copy-status");
  getSelection().selectAllChildren(paragraph);
  try {
    await navigator.clipboard.writeText(paragraph.textContent);
    status.textContent = "Copied.";
  } catch {
    status.textContent = document.execCommand("copy") ? "Copied." : "It is selected. Press Ctrl+C.";
  }
}

/** Return the navigation links to the lists of people, cohesive groups and topics that are not empty. */
function renderListLinks() {
  const kinds = pageData.groups?.isCohesive ? [PERSON, pageData.groups.kind, TOPIC] : [PERSON, TOPIC];
  return kinds
    .filter((kind) => pageData.kinds[kind]?.totalCount)
    .map((kind) =>
      createHtml("a", { href: `#${encodeURIComponent(kind)}` }, capitalizeText(pageData.kinds[kind].pluralNoun)),
    );
}

history.scrollRestoration = "manual";
addEventListener("popstate", renderRoute);
addEventListener("click", handleLinkClick);
getElement("copy").onclick = copyMethodsParagraph;
getElement("list-links").append(...renderListLinks());
initializeSearch();
renderRoute();
document.body.dataset.ready = "";
