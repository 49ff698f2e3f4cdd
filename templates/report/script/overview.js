// The top of the page: each verdict, and the reason for it.

/**
 * @typedef {[label: string, before: string | null, after: string, change: string | null]} Tile
 *
 * @typedef {object} Gate A gate, a run or a comparison.
 * @property {string} id That of the gate, or else of the run.
 * @property {string} title
 * @property {string} subject
 * @property {string | null} verdict
 * @property {boolean} needs_review Whether it did not pass, or passed by a lower bar.
 * @property {Block[]} reasons
 * @property {Block[]} changes The cases that changed, as a terminal lists them.
 * @property {Block[]} details What was measured and spent, and where that is stored.
 * @property {Tile[]} tiles
 * @property {string | null} resource What each case's `spent` is an amount of.
 * @property {Case[]} cases
 * @property {Revision[]} history
 *
 * @typedef {object} PageData
 * @property {string} title
 * @property {string} subject
 * @property {string | null} verdict
 * @property {Block[]} notes The gates that were skipped, and the inspections.
 * @property {Gate[]} gates The failures come first.
 */

/** @param {PageData} data */
function pageSubject(data) {
  return data.subject || (data.gates[0]?.subject ?? "");
}

/** @param {PageData} data */
function pageHeader(data) {
  return el(
    "header",
    {},
    el("h1", {}, data.title),
    verdictBadge(data.verdict),
    dim(pageSubject(data)),
  );
}

/** @param {string | null} verdict */
function verdictBadge(verdict) {
  return verdict && el("span", { class: `verdict ${verdict}` }, verdict);
}

/**
 * Returns whether the page's own heading is that of its only gate.
 * @param {PageData} data
 */
function isOneGate(data) {
  return data.gates.length === 1 && data.gates[0].title === data.title;
}

/**
 * Returns what stands above the cases. A gate that simply passed takes one line there.
 * @param {PageData} data
 * @returns {Content}
 */
function overview(data) {
  const notes = data.notes.length > 0 && el("section", {}, shownBlocks(data.notes));
  if (isOneGate(data)) return [gateCard(data.gates[0], null), notes];
  const toReview = data.gates.filter((gate) => gate.needs_review);
  const passed = data.gates.filter((gate) => !gate.needs_review);
  return [
    toReview.map((gate) => gateCard(gate, gateHeading(gate))),
    notes,
    passed.length > 0 &&
      el(
        "section",
        { class: "passed-gates", "aria-label": "Gates that passed" },
        passed.map(gateHeading),
      ),
  ];
}

/**
 * Returns the reasons for a verdict beside its figures, in a card of its colour.
 * @param {Gate} gate
 * @param {Content} heading
 */
function gateCard(gate, heading) {
  // A pass by a lower bar is not green.
  const tone = gate.verdict === "pass" && gate.needs_review ? "review" : gate.verdict;
  const attributes = { class: "gate-card", "data-tone": tone, "aria-label": gate.title };
  return el("section", attributes, el("div", {}, heading, gateReasons(gate)), gateTiles(gate));
}

/** @param {Gate} gate */
function gateHeading(gate) {
  return el(
    "div",
    { class: "gate-heading" },
    el("h2", {}, gate.title, " ", verdictBadge(gate.verdict)),
    dim(gate.subject),
  );
}

/**
 * @param {Gate} gate
 * @returns {Content}
 */
function gateReasons(gate) {
  return [shownBlocks(gate.reasons), gate.cases.length === 0 && shownBlocks(gate.changes)];
}

/** @param {Gate} gate */
function gateTiles(gate) {
  return gate.tiles.length > 0 && el("div", { class: "tiles" }, gate.tiles.map(tile));
}

/** @param {Tile} figure */
function tile([label, before, after, change]) {
  return el(
    "div",
    {},
    dim(label),
    el("div", {}, before && `${before} → `, el("b", {}, after), change && [" ", dim(change)]),
  );
}

/**
 * Returns what stands under the cases: the rest of what is known of each gate.
 * @param {PageData} data
 * @returns {Content}
 */
function gateDetails(data) {
  const isAlone = isOneGate(data);
  return data.gates.map((gate) => {
    const reasons = !isAlone && !gate.needs_review && gateReasons(gate);
    if (!reasons && !gate.details.length) return null;
    const title = isAlone ? "Details" : `Details of ${gate.id}`;
    return el(
      "div",
      { class: "pair" },
      section(title, reasons, shownBlocks(gate.details), foldedChanges(gate)),
      el("div", {}, charts(gate)),
    );
  });
}

/**
 * Returns the terminal's list of changed cases, made only when it is opened, since the page has its own.
 * @param {Gate} gate
 */
function foldedChanges(gate) {
  if (!gate.cases.length || !gate.changes.length) return null;
  const folded = el("details", {}, el("summary", {}, "The terminal's list of cases"));
  folded.addEventListener("toggle", () => fill(folded, {}, shownBlocks(gate.changes)), {
    once: true,
  });
  return folded;
}
