// The checks of a trial.

/** @typedef {[metric: string, passed: boolean, value: number, reason: string]} Check */

/** @param {Trial} trial */
function checksPart(trial) {
  return trial.checks && part("Checks", el("ul", {}, trial.checks.map(checkItem)));
}

/** @param {Check} check */
function checkItem([metric, passed, value, reason]) {
  const name = el("b", {}, `${passed ? "✓" : "✕"} ${metric} `);
  return el("li", { class: passed ? null : "marked" }, name, dim(`(${value}) `), reason);
}
