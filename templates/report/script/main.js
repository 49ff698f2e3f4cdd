// Puts the page together. This is the last script, and the only one that acts when it is loaded.

/** @param {PageData} data */
function showPage(data) {
document.title = `${data.title}: ${data.verdict || data.subject}`;
fill(document.body, {}, [
  el("header", {}, el("h1", {}, data.title), data.verdict && el("span", { class: `verdict ${data.verdict}` }, data.verdict), dim(data.subject)),
  overview(data),
  el("div", { class: "pair" }, grid(data), detail),
  charts(data),
]);
(document.querySelector(".cell:not(.passed)") || document.querySelector(".cell"))?.click();
}

showPage(JSON.parse(document.getElementById("data")?.textContent ?? ""));
