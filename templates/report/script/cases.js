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
 * @property {Trial[]} [earlier] Some trials of the side that the run is compared with.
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
 * Returns the index of the trial that a case opens with: the first that failed, if any did.
 * @param {Case} shownCase
 */
function tellingTrial({ trials = [] }) {
  const failed = trials.findIndex(({ status }) => status === "failed" || status === "error");
  if (failed >= 0) return failed;
  const unknown = trials.findIndex(({ status }) => status === "unknown");
  return Math.max(unknown, 0);
}
