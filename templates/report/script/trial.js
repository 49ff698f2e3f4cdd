// One trial: its parts, in the order in which they explain it.

/**
 * @typedef {object} Step
 * @property {number} number Its place in the whole trajectory, counted from 1.
 * @property {string} name
 * @property {string | null} given Its arguments.
 * @property {string | null} result
 * @property {string | null} mark What is wrong with it.
 *
 * @typedef {object} Trial
 * @property {string} status
 * @property {string | null} output
 * @property {string} [reasoning]
 * @property {string} [fault]
 * @property {string} [calls] How many of its model calls an incremental check replayed.
 * @property {Check[]} [checks]
 * @property {Step[]} [steps]
 * @property {number} [more] How many steps are left out.
 * @property {Turn[]} [turns]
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
    part("Input", el("pre", {}, shownCase.input || dim("(not known)"))),
    shownCase.expected && part("Expected", el("pre", {}, shownCase.expected.join("\nor "))),
    answers(shownCase, trial),
    trial.reasoning && part("Reasoning", el("pre", { class: "dim" }, trial.reasoning)),
    trial.fault && part("Fault", el("pre", { class: "error" }, trial.fault)),
    checksPart(trial),
    trial.workspace && workspacePart(trial.workspace),
    dialoguePart(trial),
    trajectoryPart(trial),
    trial.log && part("Log", el("pre", {}, trial.log)),
  ];
}

/** @param {Trial} trial */
function trajectoryPart(trial) {
  if (!trial.steps) return null;
  return part(
    ["Trajectory", trial.blame && `, failing at ${trial.blame}`],
    el("ol", {}, trial.steps.map(stepItem)),
    trial.more ? dim(`and ${trial.more} more steps`) : null,
  );
}

/** @param {Step} step */
function stepItem(step) {
  return el(
    "li",
    { class: step.mark ? "marked" : null },
    dim(`${step.number} `),
    el("b", {}, step.name),
    step.given && ` ${step.given}`,
    step.result && el("div", { class: "dim" }, `→ ${step.result}`),
    step.mark && el("div", { class: "error" }, step.mark),
  );
}
