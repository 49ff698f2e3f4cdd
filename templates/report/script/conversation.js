// What was asked in a trial, and all that was said and done in it.

/**
 * @typedef {object} Item One message, model call, step or heading of a conversation.
 * @property {string} kind
 * @property {string} title
 * @property {string} [text] Of a tool call, its arguments.
 * @property {string} [note] A few words beside the title, such as tokens and time.
 * @property {number} [step] The number by which reasons name it.
 * @property {string} [result]
 * @property {string} [mark] What is wrong with it.
 * @property {string} [textKey] Names a text that only the first item with this key holds.
 *
 * @typedef {[speaker: string, text: string]} CaseTurn
 */

const FOLDED_CHARACTERS = 400;
const FOLDED_LINES = 6;
const PREVIEW_CHARACTERS = 80;

/** @type {Map<string | undefined, string>} */
const sharedTexts = new Map();

/**
 * Returns a case's input, as a list of messages if it has turns or is one.
 * @param {Case} shownCase
 */
function inputPart(shownCase) {
  if (!shownCase.turns) return part("Input", el("pre", {}, shownCase.input || dim("(not known)")));
  const items = shownCase.turns.map(([speaker, text]) => ({ kind: speaker, title: speaker, text }));
  return part("Input", itemList(items, "Input"));
}

/**
 * Returns a trial's conversation under a heading. A trial that only answered has just its time.
 * @param {Trial} trial
 * @param {Case} shownCase
 * @returns {Content}
 */
function conversationPart(trial, shownCase) {
  if (!trial.conversation) return trial.spent && el("p", { class: "dim" }, `Took ${trial.spent}`);
  const title = [
    "Conversation",
    trial.path && `: ${trial.path}`,
    trial.blame && `, failing at ${trial.blame}`,
  ];
  return part(title, conversation(trial, shownCase.input));
}

/**
 * Returns the conversation of the old agent's trial, folded.
 * @param {Case} shownCase
 */
function earlierConversation({ earlier, input }) {
  if (!earlier?.conversation?.length) return null;
  const folded = el(
    "details",
    { class: "earlier-conversation" },
    el("summary", {}, "Conversation before"),
  );
  // It is built when it is first opened, so that the browser's search finds only what is shown.
  folded.addEventListener("toggle", () => fill(folded, {}, conversation(earlier, input)), {
    once: true,
  });
  return folded;
}

/**
 * Returns what a trial spent, and its messages and steps in order.
 * @param {Pick<Trial, "conversation" | "spent">} trial
 * @param {string} [input] It comes first if the trial has no line of the user's.
 * @returns {Content}
 */
function conversation(trial, input) {
  const items = [...(trial.conversation ?? [])];
  if (input && !items.some((item) => item.kind === "user" || item.kind === "cut")) {
    items.unshift({ kind: "user", title: "user", text: input });
  }
  return [trial.spent && el("p", { class: "dim" }, trial.spent), itemList(items, "Conversation")];
}

/**
 * @param {Item[]} items
 * @param {string} name
 */
function itemList(items, name) {
  return el("ol", { class: "conversation", "aria-label": name }, items.map(conversationItem));
}

/** @param {Item} item */
function conversationItem(item) {
  const text = item.text ?? sharedTexts.get(item.textKey) ?? "";
  const heading = [
    item.step && dim(`step ${item.step} `),
    item.kind === "model" && "model ",
    el("b", {}, item.title),
    item.note && dim(` ${item.note}`),
  ];
  return el(
    "li",
    { class: `said-${item.kind}${item.mark ? " marked" : ""}` },
    isFolded(item, text) ? foldedText(heading, item, text) : [heading, saidText(item, text)],
    item.result !== undefined &&
      el("div", { class: "said result" }, `→ ${item.result || "(empty)"}`),
    item.mark && el("div", { class: "said error" }, withBoldNames(item.mark)),
  );
}

/**
 * @param {Item} item
 * @param {string} text
 */
function saidText(item, text) {
  if (text) return [" ", el("div", { class: "said" }, text)];
  return item.kind === "assistant" && dim(" (empty)");
}

/**
 * @param {Item} item
 * @param {string} text
 */
function isFolded(item, text) {
  const isLong = text.length > FOLDED_CHARACTERS || text.split("\n").length > FOLDED_LINES;
  return item.kind === "tools" || (item.kind === "system" && isLong);
}

/**
 * @param {Content} heading
 * @param {Item} item
 * @param {string} text
 */
function foldedText(heading, item, text) {
  const start = text.slice(0, PREVIEW_CHARACTERS);
  const length = text.length.toLocaleString("en");
  const preview = item.kind === "system" && dim(` ${start}… (${length} characters)`);
  return el("details", {}, el("summary", {}, heading, preview), el("div", { class: "said" }, text));
}

/**
 * Notes the texts that several items share, such as a system prompt.
 * @param {Entry[]} entries
 */
function noteSharedTexts(entries) {
  for (const { case: each } of entries) {
    for (const trial of [...(each.trials ?? []), each.earlier]) {
      for (const { textKey, text } of trial?.conversation ?? []) {
        if (textKey && text) sharedTexts.set(textKey, text);
      }
    }
  }
}
