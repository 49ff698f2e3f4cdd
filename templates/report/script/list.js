// The table of cases by trials. It draws only some of its rows, and is one stop for the Tab key.

const ROWS_AT_A_TIME = 200;
const MOST_CELLS = 100;

class CaseList {
  /** @type {Entry[]} */
  entries = [];
  // The index of the first entry that has a row.
  start = 0;
  /** @type {HTMLElement | null} The element of the open trial, or its row if it has no trials. */
  current = null;

  /**
   * @param {boolean} showsGates
   * @param {(entry: Entry, trial?: number) => void} onOpen
   */
  constructor(showsGates, onOpen) {
    this.showsGates = showsGates;
    this.onOpen = onOpen;
    this.body = el("tbody", {});
    const titles = ["case", "change", "passes", "trials"].map((title) =>
      el("th", { scope: "col" }, title),
    );
    this.table = el(
      "table",
      { role: "grid", "aria-label": "Results" },
      el("thead", {}, el("tr", {}, titles)),
      this.body,
    );
    this.earlier = el("button", { class: "more", click: () => this.drawEarlier() }, "Show earlier");
    this.more = el("button", { class: "more", click: () => this.drawMore() }, "Show more");
    this.node = el("div", { class: "list" }, this.earlier, this.table, this.more);
  }

  /** Returns the index after the last entry that has a row. */
  get end() {
    return this.start + this.body.childElementCount;
  }

  /** @param {Entry[]} entries */
  show(entries) {
    this.entries = entries;
    this.node.hidden = entries.length === 0;
    this.table.setAttribute("aria-rowcount", String(entries.length + 1));
    this.drawFrom(0);
  }

  /** @param {number} start */
  drawFrom(start) {
    this.start = start;
    this.body.replaceChildren();
    this.drawMore();
    this.node.scrollTop = 0;
  }

  drawMore() {
    this.body.append(...this.rows(this.end, this.end + ROWS_AT_A_TIME));
    this.offerTheRest();
  }

  drawEarlier() {
    const end = this.start;
    this.start = Math.max(end - ROWS_AT_A_TIME, 0);
    this.body.prepend(...this.rows(this.start, end));
    this.offerTheRest();
  }

  offerTheRest() {
    this.earlier.hidden = this.start === 0;
    this.more.hidden = this.end >= this.entries.length;
  }

  /**
   * @param {number} start
   * @param {number} end
   */
  rows(start, end) {
    return this.entries.slice(start, end).map((entry, offset) => this.row(entry, start + offset));
  }

  /**
   * @param {Entry} entry
   * @param {number} index
   */
  row(entry, index) {
    const { id, before, after } = entry.case;
    const state = stateWord(entry);
    const attributes = {
      tabindex: -1,
      "aria-rowindex": index + 2,
      "aria-selected": false,
      click: () => this.onOpen(entry),
    };
    return el(
      "tr",
      attributes,
      el("th", { scope: "row" }, el("bdi", {}, id), this.showsGates && [" ", dim(entry.gate.id)]),
      el("td", {}, state && word(state)),
      el("td", {}, before && dim(`${passCount(before)} → `), passCount(after)),
      el("td", {}, this.cells(entry)),
    );
  }

  /**
   * Returns a button for each trial. Past the limit, the open one and failures are kept.
   * @param {Entry} entry
   * @param {number} [open]
   */
  cells(entry, open) {
    const trials = entry.case.trials ?? [];
    /** @param {number} index */
    const rank = (index) => (index === open ? -1 : Number(trials[index].status === "passed"));
    const kept = [...trials.keys()].sort((a, b) => rank(a) - rank(b)).slice(0, MOST_CELLS);
    const buttons = kept
      .sort((a, b) => a - b)
      .map((index) => this.cell(entry, index, trials[index].status));
    const leftOut = trials.length - kept.length;
    return el("div", { class: "cells" }, buttons, leftOut > 0 && dim(`and ${leftOut} more`));
  }

  /**
   * @param {Entry} entry
   * @param {number} index
   * @param {string} status
   */
  cell(entry, index, status) {
    const name = `${entry.case.id}, trial ${index + 1}: ${status}`;
    const attributes = {
      class: `cell ${status}`,
      tabindex: -1,
      "aria-label": name,
      title: `trial ${index + 1}: ${status}`,
      "data-trial": index,
    };
    const button = el("button", attributes, TRIAL_SIGNS[status]);
    button.addEventListener("click", (event) => {
      event.stopPropagation();
      this.onOpen(entry, index);
    });
    return button;
  }

  /**
   * Marks a trial as the open one, and scrolls the list, but not the page, to its row.
   * @param {Entry} entry
   * @param {number} trial
   */
  mark(entry, trial) {
    this.current?.setAttribute("tabindex", "-1");
    this.current?.removeAttribute("aria-current");
    this.body.querySelector("[aria-selected=true]")?.setAttribute("aria-selected", "false");

    const openRow = this.drawnRow(this.entries.indexOf(entry));
    const selector = `button[data-trial="${trial}"]`;
    if (!openRow.querySelector(selector))
      openRow.querySelector(".cells")?.replaceWith(this.cells(entry, trial));
    openRow.setAttribute("aria-selected", "true");
    this.current = openRow.querySelector(selector) ?? openRow;
    fill(this.current, { tabindex: 0, "aria-current": true }, null);
    this.scrollTo(openRow);
  }

  /**
   * Returns the row of an entry, which is drawn first if need be.
   * @param {number} index
   */
  drawnRow(index) {
    if (index === this.end) this.drawMore();
    else if (index === this.start - 1) this.drawEarlier();
    else if (index < this.start || index > this.end)
      this.drawFrom(index - (index % ROWS_AT_A_TIME));
    return this.body.rows[index - this.start];
  }

  /** @param {HTMLElement} target */
  scrollTo(target) {
    const frame = this.node.getBoundingClientRect();
    const box = target.getBoundingClientRect();
    const hiddenAbove = frame.top + (this.table.tHead?.offsetHeight ?? 0) - box.top;
    if (hiddenAbove > 0) this.node.scrollTop -= hiddenAbove;
    else if (box.bottom > frame.bottom) this.node.scrollTop += box.bottom - frame.bottom;
  }
}

/** @param {CaseResult | undefined} result */
function passCount(result) {
  return result ? `${result.passes}/${result.trials}` : "-";
}
