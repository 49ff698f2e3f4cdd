// What was said in a trial.

/** @typedef {[user: string, reply: string]} Turn */

/** @param {Trial} trial */
function dialoguePart(trial) {
  const turns = trial.turns?.map(([user, reply]) => [
    el("li", {}, dim("user "), user),
    el("li", {}, dim("agent "), reply),
  ]);
  return turns && part(["Dialogue", trial.path && `: ${trial.path}`], el("ol", {}, turns));
}
