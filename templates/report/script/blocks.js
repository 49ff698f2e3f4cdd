// Shows the blocks that the terminal's reports are made of.

/**
 * @typedef {[text: string, style: string][]} BlockCell
 *
 * @typedef {object} Block A table's first row is its header, and a fact has two cells.
 * @property {"line" | "heading" | "facts" | "table" | "code"} kind
 * @property {BlockCell[][]} rows
 */

const NAME_OR_QUOTE = /(`[^`]+`|"(?:[^"\\]|\\.)*")/;

/**
 * @param {Block[]} blocks
 * @returns {Content}
 */
function shownBlocks(blocks) {
  return blocks.length > 0 && el("div", { class: "blocks" }, blocks.map(shownBlock));
}

/**
 * @param {Block} block
 * @returns {Content}
 */
function shownBlock({ kind, rows }) {
  if (kind === "code") return el("pre", {}, rows[0][0][0][0].split(/(?<=\n)/).map(codeLine));
  const cells = rows.map((each) => each.map(shownCell));
  if (kind === "facts")
    return el(
      "dl",
      {},
      cells.map(([label, text]) => [el("dt", {}, label), el("dd", {}, text)]),
    );
  if (kind === "table") return table(cells[0], cells.slice(1));
  return el(kind === "heading" ? "h2" : "p", {}, cells);
}

/**
 * Returns a line of code, in colour if an edit removed or added it.
 * @param {string} line
 */
function codeLine(line) {
  if (line.startsWith("- ")) return el("span", { class: "red" }, line);
  return line.startsWith("+ ") ? el("span", { class: "green" }, line) : line;
}

/**
 * @param {BlockCell} cell
 * @returns {Content}
 */
function shownCell(cell) {
  return cell.map(([text, style]) =>
    style ? el("span", { class: style }, text) : withBoldNames(text),
  );
}

/**
 * Returns a message with the names that it has in backticks in bold. A quoted value stays as it is.
 * @param {string} message
 */
function withBoldNames(message) {
  return message
    .split(NAME_OR_QUOTE)
    .map((text, index) =>
      index % 2 && text.startsWith("`") ? el("b", {}, text.slice(1, -1)) : text,
    );
}
