// The cases of all gates, as one list.

/**
 * @typedef {object} CaseResult The result of a case on one side of the comparison.
 * @property {number} passes
 * @property {number} trials
 * @property {number} score
 * @property {number | null} spent The mean of the page's resource.
 *
 * @typedef {object} Case
 * @property {string} id
 * @property {string} [change]
 * @property {string} [input]
 * @property {CaseTurn[]} [turns]
 * @property {string[]} [expected]
 * @property {string[]} [tags]
 * @property {CaseResult} [before]
 * @property {CaseResult} [after]
 * @property {Trial[]} [trials]
 * @property {number} [worst] The index of the trial that other reports show, unless that is 0.
 * @property {Earlier} [earlier]
 * @property {boolean} [is_as_before] Set instead, if every trial is just like the earlier one.
 */

/**
 * A case of one gate.
 * @typedef {object} Entry
 * @property {Gate} gate
 * @property {Case} case
 * @property {string} [text] What a search looks in. The first search makes it.
 */

const CHANGES_FOR_THE_WORSE = ["regressed", "failing", "worse", "unknown"];
// Where no gate judges, a case has regressed if it keeps no more than this part of its pass rate.
const MOST_KEPT_BY_A_BROKEN_CASE = 0.25;

/**
 * Returns the cases in each gate's order, but with what broke in any gate before all that did not.
 * @param {Gate[]} gates
 * @returns {Entry[]}
 */
function caseEntries(gates) {
  const entries = gates.flatMap((gate) => gate.cases.map((each) => caseEntry(gate, each)));
  return entries.sort((a, b) => caseRank(a.case) - caseRank(b.case));
}

/**
 * @param {Gate} gate
 * @param {Case} shownCase
 * @returns {Entry}
 */
function caseEntry(gate, shownCase) {
  const hasRegressed = gate.title === "Comparison" && isBroken(shownCase);
  return { gate, case: hasRegressed ? { ...shownCase, change: "regressed" } : shownCase };
}

/** @param {Case} shownCase */
function isBroken({ change, before, after }) {
  if (change !== "worse" || !before?.passes || !after) return false;
  const kept = after.passes / after.trials / (before.passes / before.trials);
  return kept <= MOST_KEPT_BY_A_BROKEN_CASE;
}

/** @param {Case} shownCase */
function caseRank(shownCase) {
  const { change, after } = shownCase;
  if (change === "regressed") return 0;
  if (change) return CHANGES_FOR_THE_WORSE.includes(change) ? 1 : 2;
  if (after && after.passes < after.trials) return 3;
  return onlyDiffers(shownCase) ? 4 : 5;
}
