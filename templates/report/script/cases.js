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

/**
 * Returns the cases in each gate's order, but with what broke in any gate before all that did not.
 * @param {Gate[]} gates
 * @returns {Entry[]}
 */
function caseEntries(gates) {
  const entries = gates.flatMap((gate) => gate.cases.map((each) => ({ gate, case: each })));
  return entries.sort((a, b) => caseRank(a.case) - caseRank(b.case));
}

/** @param {Case} shownCase */
function caseRank({ change, after }) {
  if (change) return CHANGES_FOR_THE_WORSE.includes(change) ? 0 : 1;
  return after && after.passes < after.trials ? 2 : 3;
}
