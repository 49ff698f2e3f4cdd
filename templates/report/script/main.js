// Puts the page together. This is the last script, and the only one that acts when it is loaded.

/** @param {PageData} data */
function showPage(data) {
  document.title = `${data.title}: ${data.verdict || pageSubject(data)}`;
  const entries = caseEntries(data.gates);
  noteSharedTexts(entries);
  const explorer = entries.length > 0 ? new Explorer(entries) : null;
  const main = el("main", {}, overview(data), explorer?.node, gateDetails(data));
  fill(document.body, {}, [pageHeader(data), main]);
  explorer?.start();
}

showPage(JSON.parse(document.getElementById("data")?.textContent ?? ""));
