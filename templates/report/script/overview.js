// The top of the page: the figures, the findings and the facts.

/**
 * @typedef {[label: string, before: string | null, after: string, change: string | null]} Tile
 *
 * @typedef {object} PageData
 * @property {string} title
 * @property {string} subject
 * @property {string | null} verdict
 * @property {[label: string, message: string][]} findings
 * @property {Tile[]} tiles
 * @property {[label: string, text: string][]} facts
 * @property {string | null} resource What each case's `spent` is an amount of.
 * @property {Case[]} cases
 * @property {Revision[]} history
 * @property {string[][]} nodes A table of a workload's nodes, with its header.
 */

/** @param {PageData} data */
function overview(data) {
  const findings = data.findings.map(([label, message]) => el("p", {}, word(label), ": ", withBoldNames(message)));
  const facts = [...data.facts];
  if (data.tiles.some(([, , , change]) => change)) facts.push(["intervals", "95%, paired by case"]);
  return el("section", { class: "pair" },
    el("div", {}, el("div", { class: "tiles" }, data.tiles.map(tile)), findings),
    el("dl", {}, facts.map(([label, text]) => [el("dt", {}, label), el("dd", {}, text)])));
}

/** @param {Tile} figure */
function tile([label, before, after, change]) {
  return el("div", {}, dim(label), el("div", {}, before && `${before} → `, el("b", {}, after)), change && dim(change));
}

/**
 * Returns a message with the names that it has in backticks in bold.
 * @param {string} message
 */
function withBoldNames(message) {
  return message.split("`").map((text, index) => (index % 2 ? el("b", {}, text) : text));
}
