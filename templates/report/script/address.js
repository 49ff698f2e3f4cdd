// Keeps the view in the part of the address after `#`, so that a reload or a link shows the same.

/**
 * What the reader has chosen. An empty text stands for no choice.
 * @typedef {object} View
 * @property {string} search
 * @property {string} state
 * @property {string} tag
 * @property {string} gate
 * @property {string} case The id of the open case.
 * @property {string} in The gate of the open case, since two gates may share an id.
 * @property {string} trial The number of the open trial, counted from 1.
 */

/** @returns {View} */
function readAddress() {
  const fields = new URLSearchParams(location.hash.slice(1));
  return {
    search: fields.get("search") ?? "",
    state: fields.get("state") ?? "",
    tag: fields.get("tag") ?? "",
    gate: fields.get("gate") ?? "",
    case: fields.get("case") ?? "",
    in: fields.get("in") ?? "",
    trial: fields.get("trial") ?? "",
  };
}

/**
 * @param {View} view
 * @param {"replaceState" | "pushState"} method The browser's Back button undoes a push.
 */
function writeAddress(view, method = "replaceState") {
  const fields = new URLSearchParams(Object.entries(view).filter(([, value]) => value));
  const address = new URL(location.href);
  address.hash = fields.toString();
  try {
    history[method]({ isOwn: true }, "", address);
  } catch {
    // A viewer that shows the page in a sandboxed frame may forbid this. The page still works.
  }
}

/** Returns whether the page wrote the address itself, as it has after the browser's Back button. */
function isOwnAddress() {
  return Boolean(history.state?.isOwn);
}
