// A trial's answer and tool calls, beside those of the old agent's typical trial.

/**
 * @typedef {object} Earlier The typical trial of the old agent.
 * @property {string} status
 * @property {string} about Which trial of which run it is.
 * @property {string[]} [remarks]
 * @property {string} [output]
 * @property {string} [fault]
 * @property {string} [files] Those that it changed in its workspace.
 * @property {Item[]} [conversation] Only a broken case has it.
 * @property {string} [spent]
 *
 * @typedef {object} AlignedCall
 * @property {"same" | "changed" | "dropped" | "added" | "before" | "after"} change
 * @property {string | null} before
 * @property {string | null} after
 * @property {number | null} step_before
 * @property {number | null} step_after
 *
 * @typedef {object} Comparison How one trial differs from the earlier one.
 * @property {Diff} [diff] Absent if the answers are the same, or one is missing.
 * @property {AlignedCall[]} [calls] Absent if all are the same.
 * @property {number} [more] How many calls are left out.
 */

const CALL_CHANGES = { before: "only known before", after: "only known after" };

/**
 * @param {Case} shownCase
 * @param {Trial} trial
 * @returns {Content}
 */
function answers(shownCase, trial) {
  const { earlier } = shownCase;
  if (!earlier) {
    const why = whyNoEarlier(shownCase);
    return [
      trial.output !== null && part("Output", answerText(trial.output)),
      why && el("p", { class: "dim" }, why),
    ];
  }
  const { diff, calls, more } = trial.comparison ?? {};
  const [before, after] = diff ? markDifferences(diff) : [earlier.output, trial.output];
  const isSame = !diff && earlier.output !== undefined && trial.output !== null;
  return [
    el(
      "div",
      { class: "pair" },
      answerSide("Before", earlier.status, answerText(before, earlier.fault)),
      answerSide("After", trial.status, answerText(after)),
    ),
    isSame && el("p", { class: "dim" }, "The two answers are the same."),
    (earlier.remarks ?? []).map((remark) => el("p", { class: "warning" }, asSentence(remark))),
    el("p", { class: "dim" }, `Before is ${earlier.about}.`),
    earlier.files && el("p", { class: "dim" }, `Files that it changed: ${earlier.files}`),
    calls && alignedCalls(calls, more ?? 0),
  ];
}

/** @param {Case} shownCase */
function whyNoEarlier({ before, change, is_as_before }) {
  if (is_as_before) return "The earlier answer was the same.";
  if (change === "edited") return "This case was edited, and has no earlier answer as it is now.";
  if (!before || !(change === "regressed" || change === "worse")) return null;
  return "No earlier answer is stored. Only a red check asks the old agent, about its worst cases.";
}

/**
 * @param {string} title
 * @param {string} status
 * @param {Content} text
 */
function answerSide(title, status, text) {
  return el(
    "div",
    { role: "group", "aria-label": title },
    part([`${title}: `, word(status)], text),
  );
}

/**
 * @param {Content} answer
 * @param {string} [fault] Why there is none.
 */
function answerText(answer, fault) {
  if (answer !== null && answer !== undefined) return el("pre", {}, answer || dim("(empty)"));
  return el("pre", {}, dim("(no answer)"), fault && el("div", { class: "error" }, fault));
}

/** @param {string} clause */
function asSentence(clause) {
  return `${clause[0].toUpperCase()}${clause.slice(1)}.`;
}

/**
 * @param {AlignedCall[]} calls
 * @param {number} more
 */
function alignedCalls(calls, more) {
  const title = "Steps before and after";
  const header = row("th", ["change", "before", "after"]);
  return part(
    title,
    el("table", { class: "aligned-calls", "aria-label": title }, header, calls.map(alignedCall)),
    more > 0 && dim(`and ${more} other ${more === 1 ? "call" : "calls"}`),
  );
}

/** @param {AlignedCall} call */
function alignedCall({ change, before, after, step_before, step_after }) {
  const isUncompared = change === "before" || change === "after";
  const differs = !isUncompared && change !== "same";
  /**
   * @param {number | null} number
   * @param {string | null} text
   * @param {"del" | "ins"} mark
   */
  const side = (number, text, mark) =>
    text !== null && [number !== null && dim(`${number} `), el(differs ? mark : "span", {}, text)];
  return row("td", [
    differs ? el("b", {}, change) : dim(isUncompared ? CALL_CHANGES[change] : change),
    side(step_before, before, "del"),
    side(step_after, after, "ins"),
  ]);
}
