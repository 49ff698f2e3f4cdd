// The open trial, under a heading that names it and leads to its neighbours.

/**
 * @typedef {object} DetailActions
 * @property {() => void} back Returns to the list.
 * @property {(trial: number) => void} turnTo Opens another trial of the case.
 */

class Detail {
  /**
   * @param {boolean} showsGates
   * @param {DetailActions} actions
   */
  constructor(showsGates, actions) {
    this.showsGates = showsGates;
    this.trial = 0;
    this.heading = el("h2", { id: "detail-heading" });
    this.note = dim("");
    this.previous = el(
      "button",
      { "aria-label": "Previous trial", click: () => actions.turnTo(this.trial - 1) },
      "←",
    );
    this.next = el(
      "button",
      { "aria-label": "Next trial", click: () => actions.turnTo(this.trial + 1) },
      "→",
    );
    this.turner = el("div", { class: "turner" }, this.previous, this.next);
    this.body = el("div", {});
    const back = el("button", { class: "back", click: actions.back }, "↑ Back to the list");
    this.node = el(
      "section",
      { id: "detail", "aria-labelledby": "detail-heading" },
      el(
        "div",
        { class: "detail-bar" },
        el("div", { class: "title" }, this.heading, this.note),
        this.turner,
      ),
      el("div", {}, this.body, back),
    );
  }

  /**
   * @param {Entry} entry
   * @param {number} index
   */
  show(entry, index) {
    const trials = entry.case.trials ?? [];
    const trial = trials.at(index);
    this.trial = index;
    this.node.hidden = false;
    refill(
      this.heading,
      el("bdi", {}, entry.case.id),
      trial && [`, trial ${index + 1}: `, word(trial.status)],
    );
    refill(this.note, this.caseNote(entry, trial));
    this.turner.hidden = trials.length < 2;
    this.previous.setAttribute("aria-disabled", String(index === 0));
    this.next.setAttribute("aria-disabled", String(index === trials.length - 1));
    refill(this.body, trial ? trialParts(entry.case, trial) : withoutTrials(entry.case));
    prepareLongTexts(this.body);
  }

  clear() {
    this.node.hidden = true;
    for (const node of [this.heading, this.note, this.body]) refill(node);
  }

  /**
   * @param {Entry} entry
   * @param {Trial} [trial]
   */
  caseNote(entry, trial) {
    const state = stateWord(entry);
    const { after, tags } = entry.case;
    const notes = [
      this.showsGates && `gate ${entry.gate.id}`,
      state !== trial?.status && state,
      after && after.trials > 1 && `${after.passes} of ${after.trials} trials passed`,
      tags && `tagged ${tags.join(", ")}`,
    ];
    return notes.filter(Boolean).join(" · ");
  }

  /** Returns whether it stands under the list, as on a phone, and not beside it. */
  get isUnderList() {
    const list = this.node.previousElementSibling;
    return list?.getBoundingClientRect().left === this.node.getBoundingClientRect().left;
  }
}

/** @param {Case} shownCase */
function withoutTrials(shownCase) {
  const reason =
    shownCase.change === "removed"
      ? "This case was removed."
      : "No trial of this case is stored here.";
  return [
    el("p", { class: "dim" }, reason),
    shownCase.input && part("Input", el("pre", {}, shownCase.input)),
  ];
}
