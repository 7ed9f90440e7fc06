/**
 * @file Decodes and queries the data from page_data.py.
 *
 * An entity is identified by its kind and its code, which is its index among the entities of that kind. A tie is
 * identified by its index, from the strongest. Integer columns in `pageData` are indices into `arrays`.
 */

const TOPIC = "topic";
const NULL_CODE = -1;
const ARRAY_TYPES_BY_ITEM_SIZE = { 1: Int8Array, 2: Int16Array, 4: Int32Array };

/** Return the typed array for an entry of `ColumnPacker.arrays`. */
async function decodeArray([itemSize, base64]) {
  const binary = atob(base64);
  const bytes = new Uint8Array(binary.length);
  for (let index = 0; index < bytes.length; index++) bytes[index] = binary.charCodeAt(index);
  const stream = new Response(bytes).body.pipeThrough(new DecompressionStream("deflate"));
  return new ARRAY_TYPES_BY_ITEM_SIZE[itemSize](await new Response(stream).arrayBuffer());
}

const pageData = JSON.parse(getElement("page-data").textContent);
const arrays = await Promise.all(pageData.arrays.map(decodeArray));

/** The kind of the network's nodes, which is also their noun: "person", or "node" in a two-mode network. */
const PERSON = pageData.nodeKind;

/** Return a number of nodes with their noun, for example "12 people". */
const formatNodeCount = (count) => formatCount(count, PERSON, pageData.kinds[PERSON].pluralNoun);

/** Return the display name of an entity. */
const getName = (kind, code) => pageData.kinds[kind].names[code];

/** Return the ids of all entities of a kind as strings, in code order. */
const getKeys = (kind) => pageData.kinds[kind].keys ?? pageData.kinds[kind].names;

/** Return the degree of a person or the member count of a group, or NULL_CODE if it is unknown. */
const getSize = (kind, code) => arrays[pageData.kinds[kind].sizes][code];

/** Return the URL fragment of an entity's view. */
const getViewHash = (kind, code) => `#${encodeURIComponent(kind)}/${encodeURIComponent(getKeys(kind)[code])}`;

/** Return an anchor to an entity's view. */
const createLink = (kind, code) => createHtml("a", { href: getViewHash(kind, code) }, getName(kind, code));

/** Return the code of a person's group, or NULL_CODE. */
const getGroup = (person) => (pageData.groups ? arrays[pageData.groups.codes][person] : NULL_CODE);

/** Return the codes of a tie's two people. */
const getEndpoints = (tie) => [arrays[pageData.ties.sources][tie], arrays[pageData.ties.targets][tie]];

/** Return whether a tie passes the tie filter. Without a filter, every tie does. */
const isTieKept = (tie) => !pageData.ties.filter || arrays[pageData.ties.filter.codes][tie] === 1;

/** Return an entity's kind, its size and, if it differs from its name, its id, which distinguishes namesakes. */
function describeEntity(kind, code) {
  const size = getSize(kind, code);
  const key = getKeys(kind)[code];
  const details = [kind];
  if (size !== NULL_CODE) {
    details.push(kind === PERSON ? formatCount(size, "tie") : formatNodeCount(size));
  }
  if (key !== getName(kind, code)) details.push(`${kind === PERSON ? "id" : "number"} ${key}`);
  return details.join(" · ");
}

/** The exclusive prefix sums of arrays of segment lengths, by array index. */
const offsetCache = [];

/**
 * Return the indices of the items of one segment, where segments are stored consecutively.
 * @param {number} lengthsIndex The index in `arrays` of the segments' lengths.
 * @param {number} segment The code of the view, or the index of the row, that owns the items.
 */
function getSegmentIndices(lengthsIndex, segment) {
  const lengths = arrays[lengthsIndex];
  let total = 0;
  offsetCache[lengthsIndex] ??= Int32Array.from(lengths, (length) => {
    total += length;
    return total - length;
  });
  return createRange(lengths[segment], offsetCache[lengthsIndex][segment]);
}

/** Return the content of a cell as comma-separated texts or links, or null if the cell is empty. */
function renderCell(column, row) {
  const indices = column.lengths === undefined ? [row] : getSegmentIndices(column.lengths, row);
  const codes = indices.map((index) => arrays[column.codes][index]).filter((code) => code !== NULL_CODE);
  if (!codes.length) return null;
  return codes.map((code, index) => [
    index > 0 && ", ",
    column.kind ? createLink(column.kind, code) : column.texts[code],
  ]);
}

/** Return the ties for which `predicate(source, target)` is true, from the strongest. */
function findTies(predicate) {
  const sources = arrays[pageData.ties.sources];
  const targets = arrays[pageData.ties.targets];
  const ties = [];
  for (let tie = 0; tie < sources.length; tie++) {
    if (predicate(sources[tie], targets[tie])) ties.push(tie);
  }
  return ties;
}

/** Return a person's ties, from the strongest. */
const findIncidentTies = (person) => findTies((source, target) => source === person || target === person);

/** Return the endpoint of `tie` that is not `person`. */
const getPartner = (tie, person) => getEndpoints(tie).find((endpoint) => endpoint !== person);
