// Finds cases by their text.

// Many trials have the same prompts and tool calls, so a search leaves those out.
const SEARCHED_KINDS = ["user", "assistant"];
const ACCENTS = /[\u0300-\u036f]/g;
// Nobody types this, so no match spans two texts.
const BETWEEN_TEXTS = "\0";

/**
 * Returns a text without the differences that a search ignores: case, accents, width and spacing.
 * @param {string} text
 */
function foldText(text) {
  const plain = text.normalize("NFKD").replace(ACCENTS, "").normalize("NFC");
  // Upper case comes last, since it has one form of σ and ς, and of ß and ss.
  return plain.toLowerCase().toUpperCase().replace(/\s+/g, " ").trim();
}

/**
 * Returns the entries that hold a text. A case with exactly that id comes first.
 * @param {Entry[]} entries
 * @param {string} text
 */
function searchEntries(entries, text) {
  const sought = foldText(text);
  if (!sought) return entries;
  const found = entries.filter((entry) => searchedText(entry).includes(sought));
  /** @param {Entry} entry */
  const isNamed = (entry) => searchedText(entry).startsWith(sought + BETWEEN_TEXTS);
  return [...found.filter(isNamed), ...found.filter((entry) => !isNamed(entry))];
}

/**
 * Returns the folded texts of a case, joined. The first is its id.
 * @param {Entry} entry
 */
function searchedText(entry) {
  if (entry.text === undefined) {
    const { id, input, expected = [], trials = [], earlier } = entry.case;
    const texts = [
      input,
      ...(entry.case.turns ?? []).map(([, text]) => text),
      ...expected,
      ...trials.flatMap(trialTexts),
      earlier?.output,
      earlier?.fault,
    ];
    entry.text = [foldText(id), foldText([...new Set(texts)].join(BETWEEN_TEXTS))].join(
      BETWEEN_TEXTS,
    );
  }
  return entry.text;
}

/** @param {Trial} trial */
function trialTexts(trial) {
  const failed = (trial.checks ?? []).filter(([, passed]) => !passed);
  // A diff may show the end of an answer that is cut elsewhere.
  const pieces = (trial.comparison?.diff ?? []).map(([, content]) => content);
  const items = trial.conversation ?? [];
  return [
    trial.output,
    trial.fault,
    trial.words,
    trial.log,
    ...failed.flatMap(checkTexts),
    ...pieces.filter((content) => typeof content === "string"),
    ...items.map((item) => (SEARCHED_KINDS.includes(item.kind) ? item.text : item.mark)),
  ];
}

/** @param {Check} check */
function checkTexts([, , , reason, ...mismatches]) {
  return [reason, ...mismatches.flatMap(({ actual, log }) => [actual, log])];
}
