// Long texts scroll in their boxes. Each box opens at the place that the reader looks for.

// The part of a box that lies above that place.
const LEAD_IN = 1 / 3;

/**
 * Scrolls each long text to its first mark, and a log to its end. It must be in the document.
 * @param {HTMLElement} root
 */
function prepareLongTexts(root) {
  const boxes = [...root.querySelectorAll("pre, .said")].filter(isScrolling);
  for (const box of boxes) {
    // Not every browser makes it a stop for the Tab key by itself.
    box.setAttribute("tabindex", "0");
    const mark = box.querySelector(".change, ins, del, mark");
    if (box.classList.contains("log")) box.scrollTop = box.scrollHeight;
    else if (mark) scrollBoxTo(box, mark);
  }
  for (const pair of root.querySelectorAll(".pair")) {
    const sides = [...pair.querySelectorAll("pre")];
    const count = sides[0].querySelectorAll(".change").length;
    if (count > 0 && sides.some(isScrolling)) pair.after(changeStepper(sides, count));
  }
}

/** @param {Element} box */
function isScrolling(box) {
  return box.scrollHeight > box.clientHeight;
}

/**
 * Scrolls a box, but not the page.
 * @param {Element} box
 * @param {Element} target
 */
function scrollBoxTo(box, target) {
  const depth = target.getBoundingClientRect().top - box.getBoundingClientRect().top;
  box.scrollTop += depth - box.clientHeight * LEAD_IN;
}

/**
 * Returns a line that counts the changes in two long texts, and leads from one to the next.
 * @param {Element[]} sides
 * @param {number} count
 */
function changeStepper(sides, count) {
  let index = 0;
  const describe = () => `Scrolled to change ${index + 1} of ${count}. `;
  const place = el("span", { "aria-live": "polite" }, describe());
  const step = () => {
    index = (index + 1) % count;
    for (const side of sides) scrollBoxTo(side, side.querySelectorAll(".change")[index]);
    refill(place, describe());
  };
  const next = count > 1 && el("button", { click: step }, "Next change");
  return el("p", { class: "dim" }, place, next);
}
