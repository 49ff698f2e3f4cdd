// The states that a case and a trial can be in, and the legend that explains them.

/**
 * @typedef {object} CaseState
 * @property {string} name
 * @property {string} [meaning] What the legend says of it.
 * @property {(entry: Entry) => boolean} [holds] What puts a case in it, apart from its change.
 */

/** @type {Record<string, string>} */
const TRIAL_SIGNS = { passed: "✓", failed: "✕", error: "!", unknown: "?" };
// The page offers and explains these wherever it compares, even if no case is in them.
const MAIN_STATES = ["regressed", "worse", "flaky", "unknown"];
const PROVEN_CHANGES = ["regressed", "worse", "improved"];

/** @type {CaseState[]} */
const CASE_STATES = [
  { name: "regressed", meaning: "passed before and fails now" },
  { name: "worse", meaning: "scores lower, which need not fail a gate" },
  {
    name: "failing",
    meaning: "has a trial that failed",
    holds: (entry) => hasTrial(entry, "failed") || hasTrial(entry, "error"),
  },
  {
    name: "flaky",
    meaning: "passes only sometimes, or moved by chance",
    holds: isFlaky,
  },
  {
    name: "unknown",
    meaning: "not measured, through no fault of the agent",
    holds: (entry) => hasTrial(entry, "unknown"),
  },
  { name: "errors", holds: (entry) => hasTrial(entry, "error") },
  { name: "improved", meaning: "scores higher than before" },
  {
    name: "differs",
    meaning: "same result, but another answer or steps",
    holds: (entry) => onlyDiffers(entry.case),
  },
  { name: "edited", meaning: "the case changed, so it is not compared" },
  { name: "added" },
  { name: "removed" },
  { name: "changed", holds: ({ case: each }) => Boolean(each.change) || onlyDiffers(each) },
  {
    name: "passed",
    holds: passedEveryTrial,
  },
];

/**
 * @param {Entry} entry
 * @param {CaseState} state
 */
function isInState(entry, state) {
  return entry.case.change === state.name || Boolean(state.holds?.(entry));
}

/**
 * @param {Entry} entry
 * @param {string} status
 */
function hasTrial(entry, status) {
  return Boolean(entry.case.trials?.some((trial) => trial.status === status));
}

/** @param {Entry} entry */
function passedEveryTrial({ case: { after, change } }) {
  return after !== undefined && after.passes === after.trials && change !== "unknown";
}

/** @param {Entry} entry */
function isFlaky({ case: { after, change } }) {
  if (!after || PROVEN_CHANGES.includes(change ?? "")) return false;
  return after.passes > 0 && after.passes < after.trials;
}

/** @param {Case} shownCase */
function onlyDiffers({ change, trials = [] }) {
  const isSteady = trials.every((trial) => trial.status === trials[0].status);
  return !change && isSteady && trials.some((trial) => trial.comparison);
}

/**
 * Returns the word that stands beside a case, if any.
 * @param {Entry} entry
 */
function stateWord(entry) {
  if (entry.case.change) return entry.case.change;
  if (isFlaky(entry)) return "flaky";
  return onlyDiffers(entry.case) ? "differs" : null;
}

/**
 * Returns the states that are worth offering, each with the number of its cases.
 * @param {Entry[]} entries
 * @returns {Map<string, number>}
 */
function countStates(entries) {
  const isCompared = entries.some((entry) => entry.case.before);
  const counts = new Map();
  for (const state of CASE_STATES) {
    const count = entries.filter((entry) => isInState(entry, state)).length;
    if (count > 0 || (isCompared && MAIN_STATES.includes(state.name)))
      counts.set(state.name, count);
  }
  return counts;
}

/** @param {Map<string, number>} stateCounts */
function legend(stateCounts) {
  const signs = Object.entries(TRIAL_SIGNS).map(([status, sign]) =>
    el("span", {}, el("span", { class: `sign ${status}` }, sign), ` ${status}`),
  );
  const meanings = CASE_STATES.filter((state) => state.meaning && stateCounts.has(state.name)).map(
    (state) => [el("dt", {}, word(state.name)), el("dd", {}, state.meaning)],
  );
  return el(
    "div",
    { class: "legend", role: "group", "aria-label": "Legend" },
    el("p", { class: "signs" }, signs),
    meanings.length > 0 && el("dl", {}, meanings),
    el(
      "p",
      { class: "keys" },
      "In the list, ↑ and ↓ move between cases, and ← and → between trials.",
    ),
  );
}
