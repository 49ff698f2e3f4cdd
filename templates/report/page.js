"use strict";
const data = JSON.parse(document.getElementById("data").textContent);
const ROWS = 200, CELLS = 100, DIFF_WORDS = 2000;
const SIGNS = { passed: "✓", failed: "✕", error: "!", unknown: "?" };

// All content goes through here, where a string can only become a text node.
function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else node.setAttribute(name, value);
  }
  node.append(...children.flat(Infinity).filter((each) => each || each === 0));
  return node;
}
const el = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const shape = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const word = (state) => el("span", { class: state }, state);
const dim = (text) => el("span", { class: "dim" }, text);
const part = (title, ...content) => [el("h3", {}, title), content];
const section = (title, ...content) => el("section", {}, el("h2", {}, title), content);
const row = (tag, cells) => el("tr", {}, cells.map((cell) => el(tag, {}, cell)));
const table = (header, rows) => el("table", {}, row("th", header), rows.map((each) => row("td", each)));
const passes = (side) => (side ? `${side.passes}/${side.trials}` : "-");
const brief = (value) => Number(value.toPrecision(3)).toLocaleString("en", { maximumSignificantDigits: 3 });

function overview() {
  const tiles = data.tiles.map(([name, before, after, change]) =>
    el("div", {}, dim(name), el("div", {}, before && `${before} → `, el("b", {}, after)), change && dim(change)));
  const named = (message) => message.split("`").map((text, index) => (index % 2 ? el("b", {}, text) : text));
  return el("section", { class: "pair" },
    el("div", {}, el("div", { class: "tiles" }, tiles),
      data.findings.map(([label, message]) => el("p", {}, word(label), ": ", named(message)))),
    el("dl", {}, data.facts.map(([name, text]) => [el("dt", {}, name), el("dd", {}, text)]),
      data.tiles.some((tile) => tile[3]) && [el("dt", {}, "intervals"), el("dd", {}, "95%, paired by case")]));
}

// The longest common subsequence of words.
function diff(before, after) {
  const [a, b] = [before, after].map((text) => text.split(/(\s+)/));
  if (a.length > DIFF_WORDS || b.length > DIFF_WORDS) return [before, after];
  const common = Array.from({ length: a.length + 1 }, () => new Uint16Array(b.length + 1));
  for (let i = a.length - 1; i >= 0; i--)
    for (let j = b.length - 1; j >= 0; j--)
      common[i][j] = a[i] === b[j] ? common[i + 1][j + 1] + 1 : Math.max(common[i + 1][j], common[i][j + 1]);
  const left = [], right = [];
  for (let i = 0, j = 0; i < a.length || j < b.length;) {
    if (a[i] === b[j]) { left.push(a[i++]); right.push(b[j++]); }
    else if (j === b.length || (i < a.length && common[i + 1][j] >= common[i][j + 1])) left.push(el("del", {}, a[i++]));
    else right.push(el("ins", {}, b[j++]));
  }
  return [left, right];
}

function outputs(each, trial) {
  const earlier = (each.earlier || []).filter((other) => other.output !== null);
  const was = earlier.find((other) => other.status !== trial.status) || earlier[0];
  if (!was || trial.output === null) {
    return [trial.output !== null && part("Output", el("pre", {}, trial.output || dim("(empty)"))),
      each.before && !was && el("p", { class: "dim" }, "The earlier output is in no run that is stored here.")];
  }
  const [left, right] = diff(was.output, trial.output);
  return el("div", { class: "pair" },
    el("div", {}, part(["Before: ", word(was.status)], el("pre", {}, left))),
    el("div", {}, part(["After: ", word(trial.status)], el("pre", {}, right))));
}

function step(each) {
  return el("li", { class: each.mark ? "marked" : "" },
    dim(`${each.number} `), el("b", {}, each.name), each.given && ` ${each.given}`,
    each.result && el("div", { class: "dim" }, `→ ${each.result}`),
    each.mark && el("div", { class: "error" }, each.mark));
}

function workspace({ files, more }) {
  const line = (text) => el({ "+": "ins", "-": "del" }[text[0]] || "span", {}, text);
  const file = ([heading, hunks]) =>
    el("div", { class: "file" }, el("b", {}, heading), hunks && el("pre", {}, hunks.split(/(?<=\n)/).map(line)));
  return part("Workspace", files.length ? files.map(file) : dim("No file was changed."), more > 0 && dim(`and ${more} more files`));
}

const detail = el("section", { id: "detail", "aria-live": "polite" });
function showTrial(each, number) {
  const trial = each.trials[number];
  const checks = (trial.checks || []).map(([metric, passed, value, reason]) =>
    el("li", { class: passed ? "" : "marked" }, el("b", {}, `${passed ? "✓" : "✕"} ${metric} `), dim(`(${value}) `), reason));
  const turns = (trial.turns || []).map(([user, reply]) => [el("li", {}, dim("user "), user), el("li", {}, dim("agent "), reply)]);
  detail.replaceChildren();
  fill(detail, {}, [
    el("h2", {}, `${each.id}, trial ${number + 1}: `, word(trial.status)),
    trial.calls && el("p", { class: "dim" }, `Model calls: ${trial.calls}`),
    part("Input", el("pre", {}, each.input || dim("(not known)"))),
    each.expected && part("Expected", el("pre", {}, each.expected.join("\nor "))),
    outputs(each, trial),
    trial.reasoning && part("Reasoning", el("pre", { class: "dim" }, trial.reasoning)),
    trial.fault && part("Fault", el("pre", { class: "error" }, trial.fault)),
    checks.length > 0 && part("Checks", el("ul", {}, checks)),
    trial.workspace && workspace(trial.workspace),
    turns.length > 0 && part(["Dialogue", trial.path && `: ${trial.path}`], el("ol", {}, turns)),
    trial.steps && part(["Trajectory", trial.blame && `, failing at ${trial.blame}`],
      el("ol", {}, trial.steps.map(step)), trial.more && dim(`and ${trial.more} more steps`)),
    trial.log && part("Log", el("pre", {}, trial.log)),
  ]);
}

function gridRow(each) {
  const trials = each.trials || [];
  // Past the limit, those that did not pass come first.
  const numbers = [...trials.keys()]
    .sort((a, b) => (trials[a].status === "passed") - (trials[b].status === "passed"))
    .slice(0, CELLS).sort((a, b) => a - b);
  const cells = numbers.map((number) => {
    const { status } = trials[number];
    const click = ({ target }) => {
      document.querySelectorAll(".chosen").forEach((node) => node.classList.remove("chosen"));
      [target, target.closest("tr")].forEach((node) => node.classList.add("chosen"));
      showTrial(each, number);
    };
    return el("button", { class: `cell ${status}`, title: `trial ${number + 1}: ${status}`, click }, SIGNS[status]);
  });
  return row("td", [each.id, each.change && word(each.change),
    [each.before && `${passes(each.before)} → `, passes(each.after)],
    [cells, trials.length > CELLS && dim(` and ${trials.length - CELLS} more`)]]);
}

function grid() {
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
  const search = el("input", { type: "search", placeholder: "Search ids, inputs and outputs", "aria-label": "Search", input: filter });
  const view = el("select", { "aria-label": "Cases", change: filter }, options(Object.keys(views)));
  const tag = el("select", { "aria-label": "Tag", change: filter }, options(["any tag", ...tags]));
  const body = el("tbody", {}), count = el("span", { class: "dim", id: "count" });
  const more = el("button", { click: extend }, "Show more");
  let chosen = [];

  function extend() {
    body.append(...chosen.slice(body.children.length, body.children.length + ROWS).map(gridRow));
    more.hidden = body.children.length >= chosen.length;
  }
  function filter() {
    const sought = search.value.toLowerCase();
    const text = (each) => (each.text ??= [each.id, each.input, ...(each.trials || []).map((t) => t.output)].join("\n").toLowerCase());
    chosen = data.cases.filter((each) => views[view.value](each)
      && (!tag.selectedIndex || (each.tags || []).includes(tags[tag.selectedIndex - 1]))
      && (!sought || text(each).includes(sought)));
    count.textContent = `${chosen.length.toLocaleString("en")} of ${data.cases.length.toLocaleString("en")}`;
    body.replaceChildren();
    extend();
  }
  filter();
  return section("Cases",
    el("div", { class: "filters" }, search, view, tags.length > 0 && tag, count),
    el("div", { class: "scroll" }, el("table", {}, el("thead", {}, row("th", ["case", "change", "passes", "trials"])), body), more));
}

// Scores from 0 to 1, over whatever `ticks` labels from 0 to 1.
function chart(name, ticks, draw) {
  const x = (share) => 50 + share * 470, y = (score) => 170 - score * 155;
  return shape("svg", { viewBox: "0 0 560 200", role: "img", "aria-label": name },
    [0, 0.5, 1].map((score) => [
      shape("line", { class: "axis", x1: 40, x2: 540, y1: y(score), y2: y(score) }),
      shape("text", { x: 32, y: y(score) + 4, "text-anchor": "end" }, String(score))]),
    ticks.map(([share, text]) => shape("text", { x: x(share), y: 192, "text-anchor": "middle" }, text)),
    draw(x, y));
}

function costs() {
  const points = ["before", "after"].flatMap((side) =>
    data.cases.filter((each) => each[side]?.spent != null).map((each) => ({ side, id: each.id, ...each[side] })));
  if (!points.length) return null;
  const most = points.reduce((top, point) => Math.max(top, point.spent), 0) || 1;
  const apart = new Map(points.map((p) => [`${p.side} ${Math.round(p.spent / most * 120)} ${Math.round(p.score * 40)}`, p]));
  const unit = data.resource === "latency" ? "seconds" : data.resource;
  return section("Cost against quality",
    dim(`Each case's score by its ${unit} a trial.${points[0].side === "before" ? " Rings are before." : ""}`),
    chart("Score by cost", [0, 0.5, 1].map((share) => [share, brief(most * share)]), (x, y) =>
      [...apart.values()].map((p) => shape("circle", { class: p.side, cx: x(p.spent / most), cy: y(p.score), r: p.side === "before" ? 7 : 4.5 },
        shape("title", {}, `${p.id}: score ${p.score}, ${brief(p.spent)} ${unit}`)))));
}

function baselineHistory() {
  const all = data.history, at = (index) => (all.length > 1 ? index / (all.length - 1) : 0.5);
  if (!all.length) return null;
  return section("The baseline's history",
    chart("Score by commit", [...new Set([0, all.length - 1])].map((index) => [at(index), all[index].date]), (x, y) => [
      shape("polyline", { class: "course", points: all.map((each, index) => `${x(at(index))},${y(each.score)}`).join(" ") }),
      all.map((each, index) => shape("circle", { class: "after", cx: x(at(index)), cy: y(each.score), r: 4.5 }, shape("title", {}, each.subject)))]),
    table(["commit", "score", "cases", "subject"], [...all].reverse().map((each) =>
      [each.commit, `${each.score.toFixed(3)} (${each.source})`, each.cases,
        [each.subject, each.accepted && el("div", { class: "warning" }, `accepted: ${each.accepted}`)]])));
}

function paths() {
  const rows = data.cases.flatMap((each) => {
    const walked = (each.trials || []).filter((trial) => trial.path);
    return [...new Set(walked.map((trial) => trial.path))].map((path) => {
      const own = walked.filter((trial) => trial.path === path);
      return [each.id, path, `${own.filter((trial) => trial.status === "passed").length}/${own.length}`];
    });
  });
  return rows.length > 0 && section("Dialogue paths", table(["case", "path", "passes"], rows.slice(0, ROWS)),
    rows.length > ROWS && dim(`and ${rows.length - ROWS} more`));
}

document.title = `${data.title}: ${data.verdict || data.subject}`;
fill(document.body, {}, [
  el("header", {}, el("h1", {}, data.title), data.verdict && el("span", { class: `verdict ${data.verdict}` }, data.verdict), dim(data.subject)),
  overview(),
  el("div", { class: "pair" }, grid(), detail),
  el("div", { class: "pair" }, costs(), baselineHistory(), paths(),
    data.nodes.length > 0 && section("Nodes", table(data.nodes[0], data.nodes.slice(1)))),
]);
(document.querySelector(".cell:not(.passed)") || document.querySelector(".cell"))?.click();
