/** @file Builds the views of entities, of lists of entities, and of search results. */

/**
 * @typedef {object} View
 * @property {string} title
 * @property {string} subtitle
 * @property {Array} panels Elements, possibly in nested arrays. Falsy entries are skipped.
 * @property {?Promise<Scene>} [scene] The content of the plot, which is hidden without it.
 */

/** The rows that a table shows at first. A person's view has many panels, so its tables are shorter. */
const INITIAL_ROW_COUNTS = { personPanel: 5, partners: 8, groupPanel: 10, list: 50 };
/** This many further rows are shown at once, as they take no more space than the button that would reveal them. */
const MAX_EXTRA_ROWS = 2;
/** "Show more" doubles the visible rows, and adds at least this many. */
const MIN_ADDED_ROWS = 100;

/**
 * Return a table and the button that reveals more of its rows.
 * @param {{name: string, isNumeric?: boolean}[]} columns
 * @param {Array} rows The items to list.
 * @param {function} renderCells Returns the content of each cell for one of `rows`.
 * @param {number} initialRowCount
 */
function renderTable(columns, rows, renderCells, initialRowCount) {
  const renderRow = (tag, contents) => {
    const cells = contents.map((content, index) =>
      createHtml(tag, columns[index].isNumeric ? { class: "numeric" } : {}, content),
    );
    return createHtml("tr", {}, cells);
  };
  const headings = columns.map((column) => column.name);
  const head = createHtml("thead", {}, renderRow("th", headings));
  const body = createHtml("tbody", {});
  const moreButton = createButton("", () => appendRows(Math.max(MIN_ADDED_ROWS, body.rows.length)));

  /** Append the next `count` rows, and update the button. */
  function appendRows(count) {
    const nextRows = rows.slice(body.rows.length, body.rows.length + count);
    body.append(...nextRows.map((row) => renderRow("td", renderCells(row))));
    moreButton.textContent = `Show more (${formatNumber(rows.length - body.rows.length)} left)`;
    moreButton.hidden = body.rows.length === rows.length;
  }

  appendRows(rows.length <= initialRowCount + MAX_EXTRA_ROWS ? rows.length : initialRowCount);
  return [createHtml("div", { class: "scrollable" }, createHtml("table", {}, head, body)), moreButton];
}

/** Return a column without the trailing zeros that align its numbers in a table. */
function stripTrailingZeros(column) {
  if (!column.isNumeric) return column;
  return { ...column, texts: column.texts.map((text) => text.replace(/\.0+$|(\.\d)0$/, "$1")) };
}

/** Return a paragraph of the panel's template filled with one row. A sentence with an empty cell is omitted. */
function renderTemplateRow({ rowTemplate, columns }, row) {
  const cells = Object.fromEntries(columns.map((column) => [column.name, renderCell(stripTrailingZeros(column), row)]));
  // After a split at braces, the tokens with odd indices are column names.
  const fillSentence = (sentence) => sentence.split(/[{}]/).map((token, index) => (index % 2 ? cells[token] : token));
  const sentences = rowTemplate.split(/(?<=\. )/).map(fillSentence);
  const completeSentences = sentences.filter((tokens) => !tokens.includes(null));
  return createHtml("p", {}, completeSentences);
}

/** Return a section element with an optional heading and footnote. */
const renderSection = (title, note, content) =>
  createHtml("section", {}, title && createHtml("h2", {}, title), content, note && createNote(note));

/** Return a panel's section in the view of the entity `code`, or null if it has nothing to show. */
function renderPanel(panel, code) {
  const rows = getSegmentIndices(panel.rowCounts, code);
  if (!rows.length) {
    return panel.emptyMessage ? renderSection(panel.title, "", createHtml("p", {}, panel.emptyMessage)) : null;
  }
  if (panel.rowTemplate) {
    const paragraphs = rows.map((row) => renderTemplateRow(panel, row));
    return renderSection(panel.title, panel.note, paragraphs);
  }
  const renderCells = (row) => panel.columns.map((column) => renderCell(column, row));
  const initialRowCount = panel.kind === PERSON ? INITIAL_ROW_COUNTS.personPanel : INITIAL_ROW_COUNTS.groupPanel;
  const table = renderTable(panel.columns, rows, renderCells, initialRowCount);
  return renderSection(panel.title, panel.note, [panel.isTimeSeries && renderTimeSeries(panel, rows), table]);
}

/** Return the section that lists a person's partners. */
function renderPartners(person) {
  const ties = findIncidentTies(person);
  const { columns, filter, note } = pageData.ties;
  const tableColumns = [{ name: "partner" }, ...columns];
  if (filter) tableColumns.push({ name: filter.name.toLowerCase() });
  const renderCells = (tie) => {
    const cells = [createLink(PERSON, getPartner(tie, person)), ...columns.map((column) => renderCell(column, tie))];
    if (filter) cells.push(isTieKept(tie) ? "kept" : "removed");
    return cells;
  };
  const omittedCount = getSize(PERSON, person) - ties.length;
  const omissionNote = omittedCount ? ` This page leaves out ${formatNumber(omittedCount)} of their ties.` : "";
  const table = renderTable(tableColumns, ties, renderCells, INITIAL_ROW_COUNTS.partners);
  return renderSection("Partners, from the strongest", note + omissionNote, table);
}

/** Return the distinct people in the first column of the plotted `panels`, for the view of the group `code`. */
function getPlottedPeople(panels, code) {
  const getPeople = (panel) =>
    getSegmentIndices(panel.rowCounts, code).map((row) => arrays[panel.columns[0].codes][row]);
  return [...new Set(panels.filter((panel) => panel.isPlotted).flatMap(getPeople))];
}

/** Return the view of one entity. */
function buildEntityView(kind, code) {
  const panels = pageData.panels.filter((panel) => panel.kind === kind);
  const view = {
    title: getName(kind, code),
    subtitle: describeEntity(kind, code),
    panels: panels.map((panel) => renderPanel(panel, code)),
  };
  if (!pageData.ties) return view;
  if (kind === PERSON) {
    // Panels with templates come first, and the partners follow them.
    const partnersIndex = panels.filter((panel) => panel.rowTemplate).length;
    view.panels.splice(partnersIndex, 0, renderPartners(code));
    return { ...view, scene: buildEgoScene(code) };
  }
  const people = getPlottedPeople(panels, code);
  return { ...view, scene: people.length ? buildMemberScene(people) : null };
}

/** Return a view that lists `entities`, which are pairs of a kind and a code. */
function buildListView(title, subtitle, entities) {
  const renderCells = (entity) => [createLink(...entity), describeEntity(...entity)];
  const columns = [{ name: "name" }, { name: "" }];
  const table = entities.length > 0 && renderTable(columns, entities, renderCells, INITIAL_ROW_COUNTS.list);
  const note = pageData.truncationNotice && createNote(pageData.truncationNotice);
  return { title, subtitle, panels: [table, note] };
}

/** Return the view for the URL fragment `#kind/key`, `#kind` or `#search/query`, or null for any other fragment. */
function resolveView(kind, key) {
  if (kind === "search" && key) {
    const matches = searchEntities(key);
    return buildListView(`Search for ${key}`, formatCount(matches.length, "match", "matches"), matches);
  }
  if (!Object.hasOwn(pageData.kinds, kind)) return null;
  if (key === undefined) {
    const { names, pluralNoun, totalCount } = pageData.kinds[kind];
    const order = getSize(kind, 0) >= 0 ? `, from the ${describeSortOrder(kind)}` : "";
    const entities = names.map((_, code) => [kind, code]);
    return buildListView(capitalizeText(pluralNoun), formatNumber(totalCount) + order, entities);
  }
  const code = getKeys(kind).indexOf(key);
  if (code < 0) return buildListView("Not in this page", `There is no ${kind} ${key} here.`, []);
  return buildEntityView(kind, code);
}
