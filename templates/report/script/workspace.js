// The files that a trial changed.

/**
 * @typedef {[heading: string, diff: string]} ChangedFile
 *
 * @typedef {object} Workspace
 * @property {ChangedFile[]} files
 * @property {number} more How many changed files are left out.
 */

/** @param {Workspace} workspace */
function workspacePart({ files, more }) {
  return part(
    "Workspace",
    files.length > 0 ? files.map(changedFile) : dim("No file was changed."),
    more > 0 && dim(`and ${more} more files`),
  );
}

/** @param {ChangedFile} file */
function changedFile([heading, diff]) {
  const lines = diff.split(/(?<=\n)/).map(diffLine);
  return el("div", { class: "file" }, el("b", {}, heading), diff && el("pre", {}, lines));
}

/** @param {string} line */
function diffLine(line) {
  if (line.startsWith("+")) return el("ins", {}, line);
  return el(line.startsWith("-") ? "del" : "span", {}, line);
}
