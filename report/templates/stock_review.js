// Gives, clears and undoes verdicts on a check's page, by mouse and by key, in the list and in the viewer.
const viewerFooter = viewer.querySelector("footer"),
  undoStack = []; // each change's row and previous decision
let isViewerActive = false; // from opening until the dialog's close event, which is asynchronous

function setDecision(row, decision) {
  const previous = verdicts.get(row);
  if (JSON.stringify(decision) !== JSON.stringify(previous)) undoStack.push({ row, previous });
  verdicts.set(row, decision);
  closeCorrectionForms();
  renderReviewState([currentCard]);
}

function undoDecision() {
  if (!undoStack.length) return;
  const { row, previous } = undoStack.pop();
  verdicts.set(row, previous);
  focusRow(row);
  closeCorrectionForms();
  renderReviewState([currentCard]);
}

// Updates the verdict buttons of `cards` and of the viewer, and the toolbar.
function renderReviewState(cards) {
  for (const card of cards) renderVerdict(card, card.row);
  if (viewer.open && currentCard.row.exception) renderVerdict(viewerFooter, currentCard.row);
  const reviewedCount = exceptions.length - exceptions.filter(needsReview).length;
  getById("review-progress").textContent = exceptions.length
    ? `${formatCount(reviewedCount)} of ${formatCount(exceptions.length)} reviewed`
    : "";
  getById("undo").disabled = !undoStack.length;
  getById("download").disabled = !exceptions.some((row) => verdicts.get(row));
  getById("storage-warning").hidden = verdicts.isPersisted;
}

// Corrections

function openCorrectionForm() {
  const form = (viewer.open ? viewerFooter : currentCard).querySelector("form"),
    { row } = currentCard,
    input = form.querySelector("input");
  const value = verdicts.get(row)?.correction || (row.items ? row.exception.found : row.recognition?.text);
  form.hidden = false;
  input.value = value === EMPTY_LOCATION ? "" : (value ?? "");
  input.focus();
  input.select();
}

function closeCorrectionForms() {
  for (const form of (viewer.open ? viewerFooter : currentCard).querySelectorAll("form:not([hidden])")) {
    form.hidden = true;
    (viewer.open ? getById("close") : currentCard).focus({ preventScroll: true });
  }
}

// Mouse and touch

// The second click of a double click lands on whatever the first has moved under the pointer, such as another row's
// button. It is discarded, except on controls that are meant to be clicked repeatedly, and on text.
for (const eventType of ["mousedown", "click"]) {
  const discardRepeatedClick = (event) => {
    const isControl = event.target === viewer || event.target.closest("button, .total, .stage");
    if (event.detail > 1 && isControl && !event.target.closest("#undo, #earlier, #later")) {
      event.preventDefault();
      event.stopPropagation();
    }
  };
  addEventListener(eventType, discardRepeatedClick, { capture: true });
}
// Closing the viewer returns the focus to the element that opened it, which may be in an earlier row.
list.addEventListener("focusin", ({ target }) => isViewerActive || setCurrentCard(target.closest(".row")));
list.addEventListener("click", ({ target }) => target.closest(".row") && setCurrentCard(target.closest(".row")), true);
for (const container of [list, viewerFooter]) {
  container.addEventListener("click", ({ target }) => {
    const verdict = target.closest("[data-verdict]")?.dataset.verdict;
    if (verdict === "correct") openCorrectionForm();
    else if (verdict) setDecision(currentCard.row, { verdict, correction: "" });
    else if (target.matches(".clear-verdict")) setDecision(currentCard.row, null);
    else if (target.matches(".cancel-correction")) closeCorrectionForms();
  });
  container.addEventListener("submit", (event) => {
    event.preventDefault();
    const correction = event.target.querySelector("input").value.trim() || EMPTY_LOCATION;
    setDecision(currentCard.row, { verdict: "correct", correction });
  });
  container.addEventListener("keydown", (event) => {
    if (event.key === "Escape" && event.target.form) {
      event.preventDefault();
      closeCorrectionForms();
    }
  });
}
getById("undo").onclick = undoDecision;
getById("download").onclick = () => verdicts.download(exceptions);

// The viewer

viewer.addEventListener("figurechange", () => {
  isViewerActive = true;
  setCurrentCard(openedFigure.closest(".row"));
  const parts = [...currentCard.querySelectorAll(".items, .reason")].map((part) => part.cloneNode(true));
  const note = openedFigure.closest(".gallery").previousElementSibling?.cloneNode(true);
  viewerFooter.replaceChildren(buildElement("div", "", ...parts, note?.matches(".estimate-note") && note));
  if (currentCard.row.exception) {
    viewerFooter.append(createVerdictControls());
    renderVerdict(viewerFooter, currentCard.row);
  }
});
viewer.addEventListener("close", () => {
  isViewerActive = viewer.open;
  if (!viewer.open && currentCard && !document.activeElement.matches("input")) focusCard(currentCard);
});

// The keyboard

// Returns a key handler that runs `action` if the current row is displayed, and otherwise only scrolls to that row.
const requireDisplayedRow = (action) => () => (isCurrentCardDisplayed() ? action() : focusCard(currentCard));
const createVerdictAction = (verdict) =>
  requireDisplayedRow(() => {
    setDecision(currentCard.row, { verdict, correction: "" });
    moveFocus(1);
  });

bindKeys(({ target, repeat }) => {
  const figure = target === currentCard && currentCard.querySelector("figure");
  return {
    j: () => moveFocus(1),
    k: () => moveFocus(-1),
    ...(!viewer.open && { "/": () => getById("search").focus() }),
    ...(figure && !repeat && { enter: () => openFigure(figure) }),
    // Key auto-repeat must not change rows that the user has not looked at.
    ...(!repeat && { u: undoDecision }),
    ...(currentCard?.row.exception &&
      !repeat && {
        c: createVerdictAction("confirm"),
        r: createVerdictAction("reject"),
        e: requireDisplayedRow(openCorrectionForm),
        x: requireDisplayedRow(() => setDecision(currentCard.row, null)),
      }),
  };
});

// Another tab may display the same page.
addEventListener("storage", () => {
  verdicts.load();
  renderReviewState(list.querySelectorAll(".exception"));
});
renderReviewState([]);
