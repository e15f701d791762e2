// The row list of a check's page: its filter, its current row and its printout.
// Rows are rendered BATCH_SIZE at a time, so a long register stays responsive.
const BATCH_SIZE = 100,
  MIN_VISIBLE_FRACTION = 0.4; // of a card's height, or of the viewport's if that is less
const list = getById("rows"),
  toolbar = getById("toolbar"),
  statusFilter = getById("status-filter"),
  charts = createCharts(selectMarkerRows);
let matchingRows = [],
  selectedIndexes = null, // the rows of the clicked marker
  currentCard = null; // the card that keyboard shortcuts apply to

// The filter

const listSearchTexts = ({ code, items, recognition, cells, flight }) => [
  code,
  ...Object.values(items ?? {}),
  recognition?.text,
  recognition?.other_words,
  ...cells,
  recognition && metadata.flights[flight].name,
];

function applyFilter() {
  const status = statusFilter.value,
    hasText = buildSearchPredicate(getById("search").value, listSearchTexts);
  const hasStatus =
    {
      "": () => true,
      exceptions: (row) => metadata.exceptions.includes(row.status),
      unreviewed: needsReview,
    }[status] ?? ((row) => row.status === status);
  const filteredRows = rows.filter((row) => hasStatus(row) && hasText(row));
  for (const chart of charts) chart.show(filteredRows.filter(chart.includesRow));
  renderList(selectedIndexes ? filteredRows.filter((row) => selectedIndexes.has(row.row_index)) : filteredRows);
}

// A row that another row's correction has resolved needs no verdict of its own.
function needsReview(row) {
  return Boolean(row.exception) && !row.exception.is_resolved_indirectly && !verdicts.get(row);
}

function setFilter({ status = "", search = "", markerIndexes = null }) {
  statusFilter.value = status;
  getById("search").value = search;
  selectedIndexes = markerIndexes;
  applyFilter();
}

function selectMarkerRows(markerRows) {
  selectedIndexes = new Set(markerRows.map((row) => row.row_index));
  renderList(markerRows);
  scrollTo(0, getListTop());
  focusCard(list.firstChild);
}

const getListTop = () => scrollY + getById("row-list").getBoundingClientRect().top;

function renderList(listedRows) {
  matchingRows = listedRows;
  getById("clear-marker").hidden = !selectedIndexes;
  getById("clear-marker").firstChild.textContent = selectedIndexes ? formatStatusCounts(countByStatus(listedRows)) : "";
  getById("no-matches").hidden = listedRows.length > 0;
  getById("row-count").textContent = `${formatCount(listedRows.length)} of ${formatCount(rows.length)} rows`;
  for (const total of document.querySelectorAll(".total")) {
    total.classList.toggle("selected", total.dataset.status === statusFilter.value);
  }
  const top = getListTop(),
    wasBelow = scrollY > top;
  list.replaceChildren();
  currentCard = null;
  appendRows();
  if (wasBelow) scrollTo(0, top);
  // The filter is saved in history.state, so that Back and reload restore the list.
  history.replaceState(
    { status: statusFilter.value, search: getById("search").value, markerIndexes: selectedIndexes },
    "",
  );
}

function appendRows(count = BATCH_SIZE) {
  const start = list.childElementCount;
  for (const row of matchingRows.slice(start, start + count)) list.append(createCard(row));
  getById("show-more").hidden = list.childElementCount === matchingRows.length;
}

// The current row

function setCurrentCard(card) {
  currentCard?.classList.remove("current");
  (currentCard = card).classList.add("current");
}

function updateScrollPadding() {
  document.documentElement.style.setProperty("--toolbar-height", `${toolbar.offsetHeight}px`);
}

// Makes `card` current, and displays it: in the viewer if that is open, else clear of the toolbar.
function focusCard(card) {
  const figure = card.querySelector("figure");
  setCurrentCard(card);
  if (viewer.open && figure) openFigure(figure);
  else if (viewer.open) viewer.close();
  card.focus({ preventScroll: true });
  updateScrollPadding();
  card.scrollIntoView({ block: "nearest" });
}

// Focuses the card of `row`, after clearing the filter if that excludes it.
function focusRow(row) {
  if (!matchingRows.includes(row)) setFilter({});
  const index = matchingRows.indexOf(row);
  appendRows(Math.max(0, index + 1 - list.childElementCount));
  focusCard(list.children[index]);
}

function isCardVisible(card) {
  const { top, bottom, height } = card.getBoundingClientRect(),
    toolbarBottom = Math.max(0, toolbar.getBoundingClientRect().bottom);
  const visibleHeight = Math.min(bottom, innerHeight) - Math.max(top, toolbarBottom);
  return visibleHeight > MIN_VISIBLE_FRACTION * Math.min(height, innerHeight - toolbar.offsetHeight);
}

const isCurrentCardDisplayed = () => Boolean(currentCard) && (viewer.open || isCardVisible(currentCard));

// Moves to the next (1) or previous (-1) row, or to the first visible one if the current row is not displayed.
// While the viewer is open, rows without a figure are skipped.
function moveFocus(direction) {
  let card = currentCard;
  if (!isCurrentCardDisplayed()) card = [...list.children].find(isCardVisible) ?? currentCard ?? list.firstChild;
  else
    do {
      if (direction > 0 && card === list.lastChild) appendRows();
      card = direction > 0 ? card.nextSibling : card.previousSibling;
    } while (card && viewer.open && !card.querySelector("figure"));
  if (card) focusCard(card);
}

// A printout has no controls, so it needs every row and a description of the filter.
function preparePrintout() {
  const filters = [
    statusFilter.value && statusFilter.selectedOptions[0].text.toLowerCase(),
    getById("search").value && `search for \u201c${getById("search").value}\u201d`,
    selectedIndexes && "one marker",
  ].filter(Boolean);
  const summary = filters.length ? `Filtered to ${getById("row-count").textContent}: ${filters.join(", ")}. ` : "";
  getById("print-summary").textContent = summary + getById("review-progress").textContent;
  document.querySelector("details")?.setAttribute("open", "");
  appendRows(Infinity);
  getById("unmatched-files").hidden = !list.querySelector(".unmatched");
}

for (const total of document.querySelectorAll(".total")) {
  total.onclick = () => setFilter({ status: total.matches(".selected") ? "" : total.dataset.status });
}
statusFilter.oninput =
  getById("search").oninput =
  getById("clear-marker").onclick =
    () => {
      selectedIndexes = null;
      applyFilter();
    };
getById("search").onkeydown = (event) => {
  if (event.key === "Enter" && list.firstChild) focusCard(list.firstChild);
};
getById("show-more").onclick = () => appendRows();
new IntersectionObserver(([{ isIntersecting }]) => isIntersecting && appendRows(), { rootMargin: "600px" }).observe(
  getById("show-more"),
);
new ResizeObserver(updateScrollPadding).observe(toolbar);
addEventListener("beforeprint", preparePrintout);
setFilter(history.state ?? {});
