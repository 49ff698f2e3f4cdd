// Keeps the filters, the list, the open trial and the address in step.

/** @typedef {"typing" | "moving"} Gesture Many small steps, which the Back button undoes as one. */

// How far each key moves.
const CASE_STEPS = new Map([
  ["ArrowUp", -1],
  ["ArrowDown", 1],
  ["PageUp", -10],
  ["PageDown", 10],
  ["Home", -Infinity],
  ["End", Infinity],
]);
const TRIAL_STEPS = new Map([
  ["ArrowLeft", -1],
  ["ArrowRight", 1],
]);

class Explorer {
  /** @type {Entry | undefined} */
  entry;
  trial = 0;
  // Whether the reader chose the open trial. Only then does the address name it.
  isChosen = false;
  /** @type {Gesture | undefined} What last changed the view. */
  gesture;

  /** @param {Entry[]} entries */
  constructor(entries) {
    this.showsGates = entries.some((entry) => entry.gate !== entries[0].gate);
    this.filters = new Filters(
      entries,
      () => this.filter("typing"),
      () => this.filter(),
    );
    this.list = new CaseList(this.showsGates, (entry, trial) => this.openByClick(entry, trial));
    this.detail = new Detail(this.showsGates, {
      back: () => this.backToList(),
      turnTo: (trial) => this.turnTo(trial),
    });
    this.count = el("span", { id: "count", class: "dim", role: "status" });
    const clear = el("button", { click: () => this.clearFilters() }, "Clear the filters");
    this.noMatch = el("p", { class: "no-match" }, "No case matches. ", clear);
    const cases = el(
      "section",
      { id: "cases" },
      el("div", { class: "cases-bar" }, el("h2", {}, "Cases"), this.count),
      this.filters.node,
      this.list.node,
      this.noMatch,
      legend(this.filters.stateCounts),
    );
    this.node = el("div", { class: "explorer" }, cases, this.detail.node);
  }

  /** Shows what the address asks for, and starts to listen. The node must be in the document. */
  start() {
    this.followAddress();
    if (this.isChosen) this.detail.node.scrollIntoView();
    addEventListener("hashchange", () => {
      this.followAddress();
      if (this.isChosen && !isOwnAddress()) this.detail.node.scrollIntoView();
    });
    this.list.table.addEventListener("keydown", (event) => this.moveByKey(event));
    this.list.table.addEventListener("keyup", () => writeAddress(this.view));
    this.filters.search.addEventListener("keydown", (event) => {
      if (event.key !== "ArrowDown" || event.isComposing) return;
      event.preventDefault();
      this.list.current?.focus();
    });
  }

  /** @returns {View} */
  get view() {
    const entry = this.isChosen ? this.entry : undefined;
    return {
      ...this.filters.chosen,
      case: entry?.case.id ?? "",
      in: entry && this.showsGates ? entry.gate.id : "",
      trial: entry?.case.trials ? String(this.trial + 1) : "",
    };
  }

  followAddress() {
    const view = readAddress();
    this.gesture = undefined;
    this.filters.choose(view);
    this.listMatches();
    const named = this.list.entries.filter((entry) => entry.case.id === view.case);
    const entry = named.find((each) => each.gate.id === view.in) ?? named.at(0);
    const trial = Number(view.trial) - 1;
    if (entry) this.choose(entry, entry.case.trials?.[trial] ? trial : undefined);
    else this.openFirst();
  }

  /**
   * Writes the view to the address, as a new step of the history unless a gesture goes on.
   * @param {Gesture} [gesture]
   */
  remember(gesture) {
    writeAddress(this.view, gesture && gesture === this.gesture ? "replaceState" : "pushState");
    this.gesture = gesture;
  }

  /** @param {Gesture} [gesture] */
  filter(gesture) {
    this.listMatches();
    if (this.entry && this.isChosen && this.list.entries.includes(this.entry))
      this.choose(this.entry, this.trial);
    else this.openFirst();
    this.remember(gesture);
  }

  clearFilters() {
    this.filters.choose({});
    this.filter();
    this.filters.search.focus();
  }

  listMatches() {
    const matches = this.filters.matching();
    const total = this.filters.entries.length;
    this.count.textContent = `${matches.length.toLocaleString("en")} of ${total.toLocaleString("en")}`;
    this.noMatch.hidden = matches.length > 0;
    this.list.show(matches);
  }

  openFirst() {
    this.entry = this.list.entries.at(0);
    if (this.entry) this.choose(this.entry);
    else this.detail.clear();
    this.isChosen = false;
  }

  /**
   * @param {Entry} entry
   * @param {number} trial
   */
  choose(entry, trial = entry.case.worst ?? 0) {
    this.entry = entry;
    this.trial = trial;
    this.isChosen = true;
    this.detail.show(entry, trial);
    this.list.mark(entry, trial);
  }

  /**
   * @param {Entry} entry
   * @param {number} [trial]
   */
  openByClick(entry, trial) {
    this.choose(entry, trial);
    this.list.current?.focus({ preventScroll: true });
    this.remember();
    if (this.detail.isUnderList) this.detail.node.scrollIntoView();
    else this.revealHeading();
  }

  /** Scrolls back to the start of the trial, if the reader had gone far down the last one. */
  revealHeading() {
    if (this.detail.node.getBoundingClientRect().top < 0) this.detail.node.scrollIntoView();
  }

  backToList() {
    this.list.current?.focus({ preventScroll: true });
    this.list.node.closest("section")?.scrollIntoView();
    this.list.current?.scrollIntoView({ block: "nearest" });
  }

  /** @param {number} trial */
  turnTo(trial) {
    if (!this.entry?.case.trials?.[trial]) return;
    this.choose(this.entry, trial);
    this.revealHeading();
    this.remember("moving");
  }

  /** @param {KeyboardEvent} event */
  moveByKey(event) {
    if (!this.entry || event.altKey || event.ctrlKey || event.metaKey) return;
    const { entries } = this.list;
    const caseStep = CASE_STEPS.get(event.key);
    const trialStep = TRIAL_STEPS.get(event.key);
    if (caseStep) {
      const index = Math.max(
        Math.min(entries.indexOf(this.entry) + caseStep, entries.length - 1),
        0,
      );
      if (entries[index] !== this.entry) this.choose(entries[index]);
    } else if (trialStep) {
      const trial = this.trial + trialStep;
      if (this.entry.case.trials?.[trial]) this.choose(this.entry, trial);
    } else {
      return;
    }
    event.preventDefault();
    this.revealHeading();
    this.list.current?.focus();
    // Browsers limit how often an address may change, so a held key writes it on release.
    if (!event.repeat) this.remember("moving");
  }
}
