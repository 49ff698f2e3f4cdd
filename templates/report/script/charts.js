// The charts and tables under the cases.

/**
 * @typedef {(value: number) => number} Scale
 *
 * @typedef {object} Revision A baseline as one commit left it.
 * @property {string} commit
 * @property {string} date
 * @property {string} subject
 * @property {number} score
 * @property {number} cases
 * @property {string} source
 * @property {string | null} accepted
 */

const MOST_PATHS = 200;
const SIDES = /** @type {const} */ (["before", "after"]);

/**
 * @param {Gate} gate
 * @returns {Content}
 */
function charts(gate) {
  return [costs(gate), baselineHistory(gate), paths(gate)];
}

/** @param {number} value */
function brief(value) {
  return Number(value.toPrecision(3)).toLocaleString("en", { maximumSignificantDigits: 3 });
}

/**
 * Returns a chart of scores from 0 to 1, over whatever `ticks` labels from 0 to 1.
 * @param {string} name
 * @param {[share: number, text: string][]} ticks
 * @param {(x: Scale, y: Scale) => Content} draw
 */
function chart(name, ticks, draw) {
  /** @type {Scale} */
  const x = (share) => 50 + share * 470;
  /** @type {Scale} */
  const y = (score) => 170 - score * 155;
  return shape(
    "svg",
    { viewBox: "0 0 560 200", role: "img", "aria-label": name },
    [0, 0.5, 1].map((score) => [
      shape("line", { class: "axis", x1: 40, x2: 540, y1: y(score), y2: y(score) }),
      shape("text", { x: 32, y: y(score) + 4, "text-anchor": "end" }, String(score)),
    ]),
    ticks.map(([share, text]) =>
      shape("text", { x: x(share), y: 192, "text-anchor": "middle" }, text),
    ),
    draw(x, y),
  );
}

/** @param {Gate} gate */
function costs(gate) {
  const points = SIDES.flatMap((side) =>
    gate.cases.flatMap((each) => {
      const result = each[side];
      return typeof result?.spent === "number"
        ? [{ side, id: each.id, score: result.score, spent: result.spent }]
        : [];
    }),
  );
  if (!points.length || gate.cases.length < 2) return null;
  const most = points.reduce((top, point) => Math.max(top, point.spent), 0) || 1;
  const apart = new Map(
    points.map((p) => [
      `${p.side} ${Math.round((p.spent / most) * 120)} ${Math.round(p.score * 40)}`,
      p,
    ]),
  );
  const unit = gate.resource === "latency" ? "seconds" : gate.resource;
  return section(
    "Cost against quality",
    dim(
      `Each case's score by its ${unit} a trial.${points[0].side === "before" ? " Rings are before." : ""}`,
    ),
    chart(
      "Score by cost",
      [0, 0.5, 1].map((share) => [share, brief(most * share)]),
      (x, y) =>
        [...apart.values()].map((p) =>
          shape(
            "circle",
            {
              class: p.side,
              cx: x(p.spent / most),
              cy: y(p.score),
              r: p.side === "before" ? 7 : 4.5,
            },
            shape("title", {}, `${p.id}: score ${p.score}, ${brief(p.spent)} ${unit}`),
          ),
        ),
    ),
  );
}

/** @param {Gate} gate */
function baselineHistory(gate) {
  const all = gate.history;
  /** @type {Scale} */
  const at = (index) => index / (all.length - 1);
  if (!all.length) return null;
  return section(
    "The baseline's history",
    all.length > 1 &&
      chart(
        "Score by commit",
        [0, all.length - 1].map((index) => [at(index), all[index].date]),
        (x, y) => [
          shape("polyline", {
            class: "course",
            points: all.map((each, index) => `${x(at(index))},${y(each.score)}`).join(" "),
          }),
          all.map((each, index) =>
            shape(
              "circle",
              { class: "after", cx: x(at(index)), cy: y(each.score), r: 4.5 },
              shape("title", {}, each.subject),
            ),
          ),
        ],
      ),
    table(
      ["commit", "score", "cases", "subject"],
      [...all]
        .reverse()
        .map((each) => [
          each.commit,
          `${each.score.toFixed(3)} (${each.source})`,
          each.cases,
          [
            each.subject,
            each.accepted && el("div", { class: "warning" }, `accepted: ${each.accepted}`),
          ],
        ]),
    ),
  );
}

/** @param {Gate} gate */
function paths(gate) {
  const rows = gate.cases.flatMap((each) => {
    const walked = (each.trials || []).filter((trial) => trial.path);
    return [...new Set(walked.map((trial) => trial.path))].map((path) => {
      const own = walked.filter((trial) => trial.path === path);
      return [
        each.id,
        path,
        `${own.filter((trial) => trial.status === "passed").length}/${own.length}`,
      ];
    });
  });
  return (
    rows.length > 0 &&
    section(
      "Dialogue paths",
      table(["case", "path", "passes"], rows.slice(0, MOST_PATHS)),
      rows.length > MOST_PATHS && dim(`and ${rows.length - MOST_PATHS} more`),
    )
  );
}
