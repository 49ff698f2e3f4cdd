// The first model request in which a case's worst trial differs from the earlier one.

/**
 * @typedef {object} FirstRequest
 * @property {string} about Which call and which part of it.
 * @property {Diff | null} diff The excerpts round the difference.
 */

/**
 * @param {Case & { request?: FirstRequest }} shownCase
 * @param {Trial} trial
 * @returns {Content}
 */
function firstRequestPart({ request, trials, worst }, trial) {
  if (!request || trial !== trials?.[worst ?? 0]) return null;
  const [before, after] = request.diff ? markDifferences(request.diff) : [];
  return part(
    "Model requests compared",
    el("p", {}, withBoldNames(asSentence(request.about))),
    before && el("div", { class: "pair" }, requestSide("Was", before), requestSide("Now", after)),
  );
}

/**
 * @param {string} title
 * @param {Content} excerpt
 */
function requestSide(title, excerpt) {
  return el("div", { role: "group", "aria-label": title }, dim(title), el("pre", {}, excerpt));
}
