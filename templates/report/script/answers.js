// A trial's answer, beside the earlier one if there is any.

/**
 * @param {Case} shownCase
 * @param {Trial} trial
 * @returns {Content}
 */
function answers(shownCase, trial) {
  const earlier = (shownCase.earlier ?? []).filter((other) => other.output !== null);
  const was = earlier.find((other) => other.status !== trial.status) ?? earlier[0];
  if (!was || trial.output === null) {
    return [
      trial.output !== null && part("Output", el("pre", {}, trial.output || dim("(empty)"))),
      shownCase.before &&
        !was &&
        el("p", { class: "dim" }, "The earlier output is in no run that is stored here."),
    ];
  }
  const [left, right] = markDifferences(was.output ?? "", trial.output);
  return el(
    "div",
    { class: "pair" },
    el("div", {}, part(["Before: ", word(was.status)], el("pre", {}, left))),
    el("div", {}, part(["After: ", word(trial.status)], el("pre", {}, right))),
  );
}
