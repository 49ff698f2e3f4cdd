// Builds the document. All content goes through here, where a string can only become a text node.

/**
 * What an element may hold. `false`, `null`, `undefined` and "" stand for nothing.
 * @typedef {Node | string | number | false | null | undefined | ContentList} Content
 * @typedef {{ [index: number]: Content, length: number }} ContentList
 */

/**
 * A function listens to the event of its name. `null` and `undefined` leave an attribute out.
 * @typedef {Record<string, string | number | boolean | null | undefined | (() => void)>} Attributes
 */

/**
 * @template {Element} T
 * @param {T} node
 * @param {Attributes} attributes
 * @param {Content} content
 * @returns {T}
 */
function fill(node, attributes, content) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else if (value !== null && value !== undefined) node.setAttribute(name, String(value));
  }
  appendContent(node, content);
  return node;
}

/**
 * @param {Element} node
 * @param {Content} content
 */
function appendContent(node, content) {
  if (Array.isArray(content)) {
    for (const each of content) appendContent(node, each);
  } else if (content instanceof Node) {
    node.append(content);
  } else if (content || content === 0) {
    node.append(String(content));
  }
}

/**
 * Replaces what an element holds.
 * @param {Element} node
 * @param {...Content} content
 */
function refill(node, ...content) {
  node.replaceChildren();
  appendContent(node, content);
}

/**
 * Returns a new HTML element.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {...Content} content
 */
function el(tag, attributes, ...content) {
  return fill(document.createElement(tag), attributes, content);
}

/**
 * Returns a new SVG element.
 * @param {string} tag
 * @param {Attributes} attributes
 * @param {...Content} content
 */
function shape(tag, attributes, ...content) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, content);
}

/**
 * Returns a word such as "failed", in its colour.
 * @param {string} state
 */
function word(state) {
  return el("span", { class: state }, state);
}

/** @param {Content} content */
function dim(content) {
  return el("span", { class: "dim" }, content);
}

/**
 * Returns a titled part of a section.
 * @param {Content} title
 * @param {...Content} content
 * @returns {Content}
 */
function part(title, ...content) {
  return [el("h3", {}, title), content];
}

/**
 * @param {Content} title
 * @param {...Content} content
 */
function section(title, ...content) {
  return el("section", {}, el("h2", {}, title), content);
}

/**
 * @param {"th" | "td"} tag
 * @param {Content[]} cells
 */
function row(tag, cells) {
  return el(
    "tr",
    {},
    cells.map((cell) => el(tag, {}, cell)),
  );
}

/**
 * @param {Content[]} header
 * @param {Content[][]} rows
 */
function table(header, rows) {
  return el(
    "table",
    {},
    row("th", header),
    rows.map((cells) => row("td", cells)),
  );
}
