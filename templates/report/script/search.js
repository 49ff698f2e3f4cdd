// Finds cases by their text.

const ACCENTS = /[\u0300-\u036f]/g;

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
  const isNamed = (entry) => searchedText(entry).startsWith(`${sought}\n`);
  return [...found.filter(isNamed), ...found.filter((entry) => !isNamed(entry))];
}

/**
 * Returns the folded texts of a case, one on each line. The first is its id.
 * @param {Entry} entry
 */
function searchedText(entry) {
  if (entry.text === undefined) {
    const { id, input, expected = [], trials = [], earlier } = entry.case;
    const texts = [id, input, ...expected, ...trials.flatMap(trialTexts), earlier?.output];
    entry.text = [...new Set(texts)].map((text) => foldText(text ?? "")).join("\n");
  }
  return entry.text;
}

/** @param {Trial} trial */
function trialTexts(trial) {
  const reasons = (trial.checks ?? []).map(([, , , reason]) => reason);
  return [trial.output, trial.fault, trial.log, ...reasons, ...(trial.turns ?? []).flat()];
}
