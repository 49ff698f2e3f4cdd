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

/**
 * @param {Gate[]} gates
 * @returns {Entry[]}
 */
function caseEntries(gates) {
  return gates.flatMap((gate) => gate.cases.map((each) => ({ gate, case: each })));
}

/**
 * Returns the index of the trial that a case opens with: the first of its worst ones.
 * @param {Case} shownCase
 */
function tellingTrial({ worst = 0 }) {
  return worst;
}
