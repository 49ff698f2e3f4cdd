// One trial: its parts, in the order in which they explain it.

/**
 * @typedef {object} Trial
 * @property {string} status
 * @property {string | null} output
 * @property {string} [fault]
 * @property {string} [words] Those that are cut from its output or fault, for a search.
 * @property {string} [calls] How many of its model calls an incremental check replayed.
 * @property {Comparison} [comparison] Absent if it is like the earlier trial, or there is none.
 * @property {Check[]} [checks]
 * @property {Item[]} [conversation]
 * @property {string} [spent] Its model calls, tokens, cost and time.
 * @property {string} [path] The path that a dialogue took.
 * @property {string} [blame]
 * @property {Workspace} [workspace]
 * @property {string} [log]
 */

/**
 * @param {Case} shownCase
 * @param {Trial} trial
 * @returns {Content}
 */
function trialParts(shownCase, trial) {
  return [
    trial.calls && el("p", { class: "dim" }, `Model calls: ${trial.calls}`),
    inputPart(shownCase),
    shownCase.expected && part("Expected", el("pre", {}, shownCase.expected.join("\nor "))),
    answers(shownCase, trial),
    trial.fault && part("Fault", el("pre", { class: "error" }, trial.fault)),
    checksPart(trial),
    firstRequestPart(shownCase, trial),
    trial.workspace && workspacePart(trial.workspace),
    conversationPart(trial, shownCase),
    earlierConversation(shownCase),
    trial.log && part("Log", el("pre", { class: "log" }, trial.log)),
  ];
}
