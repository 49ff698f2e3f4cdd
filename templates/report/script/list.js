// The list of cases, and the trial that is open.

/**
 * @typedef {object} CaseResult The result of a case on one side of the comparison.
 * @property {number} passes
 * @property {number} trials
 * @property {number} score
 * @property {number | null} spent The mean of the page's resource.
 *
 * @typedef {object} Case
 * @property {string} id
 * @property {string} [change]
 * @property {string} [input]
 * @property {string[]} [expected]
 * @property {string[]} [tags]
 * @property {CaseResult} [before]
 * @property {CaseResult} [after]
 * @property {Trial[]} [trials]
 * @property {Trial[]} [earlier] Some trials of the side that the run is compared with.
 */

const ROWS = 200,
  CELLS = 100;
const SIGNS = { passed: "✓", failed: "✕", error: "!", unknown: "?" };
const passes = (side) => (side ? `${side.passes}/${side.trials}` : "-");

const detail = el("section", { id: "detail", "aria-live": "polite" });
function showTrial(each, number) {
  const trial = each.trials[number];
  detail.replaceChildren();
  fill(detail, {}, [
    el("h2", {}, `${each.id}, trial ${number + 1}: `, word(trial.status)),
    trialParts(each, trial),
  ]);
}

function gridRow(each) {
  const trials = each.trials || [];
  // Past the limit, those that did not pass come first.
  const numbers = [...trials.keys()]
    .sort((a, b) => (trials[a].status === "passed") - (trials[b].status === "passed"))
    .slice(0, CELLS)
    .sort((a, b) => a - b);
  const cells = numbers.map((number) => {
    const { status } = trials[number];
    const click = ({ target }) => {
      document.querySelectorAll(".chosen").forEach((node) => node.classList.remove("chosen"));
      [target, target.closest("tr")].forEach((node) => node.classList.add("chosen"));
      showTrial(each, number);
    };
    return el(
      "button",
      { class: `cell ${status}`, title: `trial ${number + 1}: ${status}`, click },
      SIGNS[status],
    );
  });
  return row("td", [
    each.id,
    each.change && word(each.change),
    [each.before && `${passes(each.before)} → `, passes(each.after)],
    [cells, trials.length > CELLS && dim(` and ${trials.length - CELLS} more`)],
  ]);
}

function grid(data) {
  const has = (status) => (each) => (each.trials || []).some((trial) => trial.status === status);
  const views = {
    "all cases": () => true,
    changed: (each) => each.change,
    failing: (each) => has("failed")(each) || has("error")(each),
    errors: has("error"),
    unknown: has("unknown"),
  };
  const options = (names) => names.map((name) => el("option", {}, name));
  const tags = [...new Set(data.cases.flatMap((each) => each.tags || []))].sort();
  const search = el("input", {
    type: "search",
    placeholder: "Search ids, inputs and outputs",
    "aria-label": "Search",
    input: filter,
  });
  const view = el("select", { "aria-label": "Cases", change: filter }, options(Object.keys(views)));
  const tag = el("select", { "aria-label": "Tag", change: filter }, options(["any tag", ...tags]));
  const body = el("tbody", {}),
    count = el("span", { class: "dim", id: "count" });
  const more = el("button", { click: extend }, "Show more");
  let chosen = [];

  function extend() {
    body.append(...chosen.slice(body.children.length, body.children.length + ROWS).map(gridRow));
    more.hidden = body.children.length >= chosen.length;
  }
  function filter() {
    const sought = search.value.toLowerCase();
    const text = (each) =>
      (each.text ??= [each.id, each.input, ...(each.trials || []).map((t) => t.output)]
        .join("\n")
        .toLowerCase());
    chosen = data.cases.filter(
      (each) =>
        views[view.value](each) &&
        (!tag.selectedIndex || (each.tags || []).includes(tags[tag.selectedIndex - 1])) &&
        (!sought || text(each).includes(sought)),
    );
    count.textContent = `${chosen.length.toLocaleString("en")} of ${data.cases.length.toLocaleString("en")}`;
    body.replaceChildren();
    extend();
  }
  filter();
  return section(
    "Cases",
    el("div", { class: "filters" }, search, view, tags.length > 0 && tag, count),
    el(
      "div",
      { class: "scroll" },
      el("table", {}, el("thead", {}, row("th", ["case", "change", "passes", "trials"])), body),
      more,
    ),
  );
}
