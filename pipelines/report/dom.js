/** @file DOM and formatting helpers. User data reaches the page only as text nodes and attribute values. */

const SVG_NAMESPACE = "http://www.w3.org/2000/svg";

/** Return the element with this id, or null. */
const getElement = (id) => document.getElementById(id);

/** Return a number with thousands separators. */
const formatNumber = (number) => number.toLocaleString("en");

/** Return a count with its noun, for example "1,200 ties". */
const formatCount = (count, singular, plural = `${singular}s`) =>
  `${formatNumber(count)} ${count === 1 ? singular : plural}`;

/** Return `text` with its first character in upper case. */
const capitalizeText = (text) => text[0].toUpperCase() + text.slice(1);

/** Return `length` consecutive integers from `start`. */
const createRange = (length, start = 0) => Array.from({ length }, (_, index) => start + index);

/** Return `value` limited to the interval from `minimum` to `maximum`. `minimum` takes precedence. */
const clampValue = (value, minimum, maximum) => Math.max(minimum, Math.min(maximum, value));

/** Set the attributes of `element`, append `children` flattened and without falsy values, and return it. */
function populateElement(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children.flat(Infinity).filter(Boolean));
  return element;
}

/** Return a new HTML element. A string child becomes a text node. */
const createHtml = (tag, attributes, ...children) => populateElement(document.createElement(tag), attributes, children);

/** Return a new SVG element. A string child becomes a text node. */
const createSvg = (tag, attributes, ...children) =>
  populateElement(document.createElementNS(SVG_NAMESPACE, tag), attributes, children);

/** Return a new button with a click handler. */
const createButton = (text, onclick) => Object.assign(createHtml("button", {}, text), { onclick });

/** Return a paragraph in the style of a footnote. */
const createNote = (text) => createHtml("p", { class: "note" }, text);

/** Save the content of a data or blob URL as a file. */
function downloadFile(filename, url) {
  createHtml("a", { download: filename, href: url }).click();
}
