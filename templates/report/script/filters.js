// The controls above the list, and the cases that they leave in it.

class Filters {
  /**
   * @param {Entry[]} entries
   * @param {() => void} onType Follows each change of the search.
   * @param {() => void} onChange Follows a choice in a menu.
   */
  constructor(entries, onType, onChange) {
    this.entries = entries;
    this.stateCounts = countStates(entries);
    const tagCounts = countNames(entries.flatMap((entry) => entry.case.tags ?? []).sort());
    const gateCounts = countNames(entries.map((entry) => entry.gate.id));

    this.search = el("input", {
      type: "search",
      placeholder: "Search ids, inputs, outputs and errors",
      "aria-label": "Search",
      autocapitalize: "off",
      spellcheck: false,
      input: onType,
    });
    this.state = filterMenu("Filter cases", "all cases", this.stateCounts, onChange);
    this.tag = filterMenu("Tag", "any tag", tagCounts, onChange);
    this.gate = filterMenu("Gate", "all gates", gateCounts, onChange);
    this.node = el(
      "div",
      { class: "filters", role: "search" },
      this.search,
      this.state,
      tagCounts.size > 0 && this.tag,
      gateCounts.size > 1 && this.gate,
    );
  }

  /** Returns the filters' part of the view. */
  get chosen() {
    return {
      search: this.search.value,
      state: this.state.value,
      tag: this.tag.value,
      gate: this.gate.value,
    };
  }

  /**
   * Sets the controls. A choice that this page does not offer counts as none.
   * @param {Partial<View>} view
   */
  choose(view) {
    this.search.value = view.search ?? "";
    for (const name of /** @type {const} */ (["state", "tag", "gate"])) {
      const menu = this[name];
      menu.value = view[name] ?? "";
      if (menu.selectedIndex < 0) menu.selectedIndex = 0;
    }
  }

  /** Returns the entries that pass every filter. */
  matching() {
    const { search, state, tag, gate } = this.chosen;
    const wanted = CASE_STATES.find((each) => each.name === state);
    let entries = this.entries;
    if (gate) entries = entries.filter((entry) => entry.gate.id === gate);
    if (tag) entries = entries.filter((entry) => entry.case.tags?.includes(tag));
    if (wanted) entries = entries.filter((entry) => isInState(entry, wanted));
    return searchEntries(entries, search);
  }
}

/**
 * @param {string} label
 * @param {string} any The text of the option that filters nothing.
 * @param {Map<string, number>} counts
 * @param {() => void} onChange
 */
function filterMenu(label, any, counts, onChange) {
  const options = [...counts].map(([name, count]) =>
    el("option", { value: name }, `${name} (${count.toLocaleString("en")})`),
  );
  return el(
    "select",
    { "aria-label": label, change: onChange },
    el("option", { value: "" }, any),
    options,
  );
}

/**
 * @param {string[]} names
 * @returns {Map<string, number>}
 */
function countNames(names) {
  const counts = new Map();
  for (const name of names) counts.set(name, (counts.get(name) ?? 0) + 1);
  return counts;
}
