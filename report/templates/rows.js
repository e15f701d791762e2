// Loads the rows of a check's page, and builds the card of a row with its figures and verdict buttons.
const metadata = readJson("metadata"),
  verdicts = new VerdictStore(metadata),
  rows = loadRows(),
  exceptions = rows.filter((row) => row.exception);
const EMPTY_LOCATION = "-"; // the correction for a location that holds no item
const OUTCOME_LABELS = {
  seen: "it is there",
  missing: "not there",
  unexpected: "read correctly",
  dismissed: "ignore it",
  match: "it matches",
  mismatch: "wrong item",
  "no-item": "it is empty",
  "not-seen": "check again",
};

// Returns the rows, sorted by the machine's status so that applying verdicts does not reorder them.
// `occurrence` numbers the rows that have the same code and expected item, from 1.
function loadRows() {
  const occurrenceCounts = new Map();
  const loadedRows = readJson("data")
    .flat()
    .map((values) => {
      const row = Object.fromEntries(metadata.fields.map((name, index) => [name, values[index]]));
      const key = `${row.code}\0${row.items?.expected ?? ""}`;
      occurrenceCounts.set(key, (row.occurrence = (occurrenceCounts.get(key) ?? 0) + 1));
      return row;
    });
  const getRank = (row) => metadata.statuses.indexOf(row.exception?.status ?? row.status);
  return loadedRows.sort((first, second) => getRank(first) - getRank(second));
}

// Returns [status, row count] for each status among `someRows`, the most severe first.
function countByStatus(someRows) {
  const counts = new Map(metadata.statuses.map((status) => [status, 0]));
  for (const { status } of someRows) counts.set(status, counts.get(status) + 1);
  return [...counts].filter(([, count]) => count);
}

const formatStatusCounts = (counts) => counts.map(([status, count]) => `${formatCount(count)} ${status}`).join(", ");

function createCard(row) {
  const { exception } = row;
  const title = buildElement(
    "h3",
    "",
    buildElement("span", "code", row.code),
    " ",
    buildElement("span", "badge", row.status),
  );
  if (exception && exception.status !== row.status)
    title.append(" ", buildElement("small", "", `was ${exception.status}`));
  const reason = exception?.reason && buildElement("p", "reason", exception.reason);
  const details = buildElement("ul", "details", ...listDetails(row).map((detail) => buildElement("li", "", detail)));
  const text = buildElement("div", "row-text", title, row.items && createItemList(row), reason, details);
  const card = buildElement("section", `row ${row.status}${exception ? " exception" : ""}`, text, createImages(row));
  Object.assign(card, { row, tabIndex: -1 });
  if (exception) {
    text.append(createVerdictControls());
    renderVerdict(card, row);
  }
  return card;
}

function createItemList({ items, recognition, status }) {
  const createEntry = (name, value) =>
    buildElement("div", "", buildElement("dt", "", name), buildElement("dd", value ? "" : "faint", value ?? "nothing"));
  const entries = [createEntry(status === "match" ? "contains" : "expected", items.expected)];
  if (status !== "match" && (recognition || items.found)) entries.push(createEntry("found", items.found));
  if (items.belongs_at) entries.push(createEntry(`${items.found} belongs at`, items.belongs_at));
  // The reason of a no-item row already says this.
  if (items.found_at && status === "mismatch") entries.push(createEntry(`${items.expected} is at`, items.found_at));
  return buildElement("dl", "items", ...entries);
}

function listDetails({ code, items, cells, flight, time_s, recognition, exception }) {
  const registerCells = cells
    .map((cell, index) => cell && `${metadata.column_names[index]}: ${cell}`)
    .filter(Boolean)
    .join(" \u00b7 ");
  const details = [exception?.is_unregistered && "Not in the register", registerCells];
  if (recognition) {
    const alias = [code, items?.found].includes(recognition.text) ? "" : ` as ${recognition.text}`;
    const context = recognition.other_words && !items ? `, next to ${recognition.other_words}` : "";
    const date = recognition.date ? `, ${recognition.date.replace("T", " ")}` : "";
    details.push(`Read${alias} with confidence ${(recognition.confidence ?? 0).toFixed(2)}${context}`);
    const { name, duration_s } = metadata.flights[flight];
    details.push(name + (duration_s ? ` at ${formatTime(time_s)}` : "") + date);
    details.push(recognition.position && `Camera position: ${recognition.position}`);
  }
  return details.filter(Boolean);
}

// The figures

function createImages({ row_index, exception }) {
  const template = getById(`images-${row_index}`);
  const placeholder = exception && buildElement("p", "faint", "No image: the page is at its limit. Check fewer rows.");
  const images = buildElement("div", "row-images", template?.content.cloneNode(true) ?? placeholder);
  if (template?.dataset.unmatched) appendUnmatchedFigures(images, JSON.parse(template.dataset.unmatched));
  return images;
}

// Appends the figures at `indexes` of the files that matched no row, and a button that appends the others.
function appendUnmatchedFigures(images, indexes) {
  const slots = [...getById("unmatched-files").querySelectorAll(".figure-slot")],
    gallery = images.querySelector(".gallery.unmatched");
  gallery.append(...indexes.map((index) => slots[index].cloneNode(true)));
  if (slots.length === indexes.length) return;
  const button = buildElement(
    "button",
    "show-unmatched",
    `Show the other ${formatCount(slots.length - indexes.length)}`,
  );
  button.onclick = () => {
    gallery.append(...slots.filter((_, index) => !indexes.includes(index)).map((slot) => slot.cloneNode(true)));
    button.closest(".row").focus({ preventScroll: true });
    button.remove();
  };
  gallery.after(button);
}

// The verdict buttons

const createVerdictControls = () => getById("verdict-controls").content.cloneNode(true);

// `container` is the card of `row`, or the viewer's footer.
function renderVerdict(container, row) {
  const decision = verdicts.get(row),
    [confirm, reject] = row.exception.outcomes.map((status) => OUTCOME_LABELS[status]);
  const correction = decision?.correction === EMPTY_LOCATION ? "empty" : decision?.correction;
  const labels = { confirm, reject, correct: decision?.verdict === "correct" ? `to ${correction}` : "type it in" };
  for (const button of container.querySelectorAll("[data-verdict]")) {
    button.ariaPressed = button.dataset.verdict === decision?.verdict;
    button.querySelector("small").textContent = labels[button.dataset.verdict];
  }
  container.classList.toggle("reviewed", Boolean(decision));
  container.querySelector(".clear-verdict").disabled = !decision;
}
