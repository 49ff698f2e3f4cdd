// Puts the page together. This is the last script, and the only one that acts when it is loaded.

/** @param {PageData} data */
function showPage(data) {
  document.title = `${data.title}: ${data.verdict || pageSubject(data)}`;
  const cases = data.gates.flatMap((gate) => gate.cases);
  fill(document.body, {}, [
    pageHeader(data),
    overview(data),
    cases.length > 0 && el("div", { class: "pair" }, grid({ cases }), detail),
    gateDetails(data),
  ]);
  (document.querySelector(".cell:not(.passed)") || document.querySelector(".cell"))?.click();
}

showPage(JSON.parse(document.getElementById("data")?.textContent ?? ""));
