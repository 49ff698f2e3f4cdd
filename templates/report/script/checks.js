// The checks of a trial. One that failed shows what it expected beside what it got.

/**
 * @typedef {object} Mismatch
 * @property {string} [about] Where it is, or what is wrong.
 * @property {string} [expected]
 * @property {string} [actual]
 * @property {string} [log] The end of what a command printed.
 * @property {string} [diff] The agent's changes to a checked file.
 *
 * @typedef {[metric: string, passed: boolean, value: number, reason: string, ...Mismatch[]]} Check
 */

// A reader finds an earlier difference without a mark.
const FIRST_MARKED_PLACE = 20;

/** @param {Trial} trial */
function checksPart(trial) {
  if (!trial.checks) return null;
  const failedFirst = [...trial.checks].sort(([, one], [, other]) => Number(one) - Number(other));
  return part("Checks", el("ul", {}, failedFirst.map(checkItem)));
}

/** @param {Check} check */
function checkItem([metric, passed, value, reason, ...mismatches]) {
  const name = el("b", {}, `${passed ? "✓" : "✕"} ${metric} `);
  const explanation = mismatches.length > 0 ? mismatches.map(mismatchItem) : reason;
  return el("li", { class: passed ? null : "marked" }, name, dim(`(${value}) `), explanation);
}

/** @param {Mismatch} mismatch */
function mismatchItem({ about, expected, actual, log, diff }) {
  const values = [
    labelledValue("Expected", expected && markedValue(expected, actual)),
    labelledValue("Actual", actual && markedValue(actual, expected)),
    labelledValue("Printed", log, "log"),
    labelledValue("Diff", diff?.split(/(?<=\n)/).map(diffLine)),
  ];
  const list = values.some(Boolean) && el("dl", { class: diff ? "file" : null }, values);
  return el("div", { class: "mismatch" }, about && withBoldNames(about), list);
}

/**
 * @param {string} label
 * @param {Content} value
 * @param {string} [kind] The class of its box.
 * @returns {Content}
 */
function labelledValue(label, value, kind) {
  return value && [el("dt", {}, label), el("dd", {}, el("pre", { class: kind }, value))];
}

/**
 * Returns a value. If both begin alike at length, the word in which they part is marked.
 * @param {string} value
 * @param {string | undefined} other
 * @returns {Content}
 */
function markedValue(value, other = "") {
  const characters = [...value];
  const others = [...other];
  const start = characters.findIndex((character, index) => character !== others[index]);
  if (start < FIRST_MARKED_PLACE) return value;
  const rest = characters.slice(start).join("");
  const [changed] = rest.match(/^.[\p{L}\p{N}]{0,20}/su) ?? [rest];
  const same = characters.slice(0, start).join("");
  return [same, el("mark", {}, changed), rest.slice(changed.length)];
}
