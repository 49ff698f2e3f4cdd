// Shows where two texts differ. `page_diff` of page_texts.py has compared them, and cut them alike.

/**
 * A stretch of text, or the number of its characters that are left out.
 * The kind "more" has the number of further changes, and comes last.
 * @typedef {["same" | "removed" | "added" | "more", string | number]} DiffPiece
 * @typedef {DiffPiece[]} Diff
 */

const ONLY_INVISIBLE = /^[\s\p{Cf}\p{Cc}]+$/u;

/**
 * Returns the earlier text and the later one, each with what the other lacks marked.
 * @param {Diff} diff
 * @returns {[Content[], Content[]]}
 */
function markDifferences(diff) {
  return [diffSide(diff, "added"), diffSide(diff, "removed")];
}

/**
 * Returns one of the texts. Each change has an anchor in both, even if only one has words there.
 * @param {Diff} diff
 * @param {"removed" | "added"} lacking The kind of piece that belongs to the other text.
 * @returns {Content[]}
 */
function diffSide(diff, lacking) {
  return diff.map((piece, index) => {
    const [kind] = piece;
    const followsEqual = index === 0 || diff[index - 1][0] === "same";
    const startsChange = followsEqual && (kind === "removed" || kind === "added");
    return [startsChange && el("span", { class: "change" }), kind !== lacking && diffPiece(piece)];
  });
}

/**
 * @param {DiffPiece} piece
 * @returns {Content}
 */
function diffPiece([kind, content]) {
  if (typeof content === "number") return diffCut(kind, content);
  if (kind === "same") return content;
  const invisible = ONLY_INVISIBLE.test(content) ? invisibleNames(content) : null;
  return el(kind === "removed" ? "del" : "ins", { "data-invisible": invisible }, content);
}

/**
 * Returns the mark that stands for what is left out.
 * @param {DiffPiece[0]} kind
 * @param {number} count
 */
function diffCut(kind, count) {
  const what = {
    same: "equal character",
    removed: "removed character",
    added: "added character",
    more: "more change",
  }[kind];
  const text = `[… ${count.toLocaleString("en")} ${what}${count === 1 ? "" : "s"} left out …]`;
  return el("span", { class: "diff-cut" }, text);
}

/**
 * Returns signs for the first characters of a change that would otherwise look like none.
 * @param {string} text
 */
function invisibleNames(text) {
  /** @type {Record<string, string>} */
  const signs = { " ": "·", "\n": "↵", "\t": "→" };
  const names = [...text].slice(0, 4).map((character) => {
    const point = character.codePointAt(0) ?? 0;
    return signs[character] ?? `U+${point.toString(16).toUpperCase().padStart(4, "0")}`;
  });
  return names.join("");
}
