// The image viewer: a modal dialog with click-to-zoom and outlines that can be toggled.
const ZOOM = 3;
const viewer = getById("viewer"),
  stage = viewer.querySelector(".stage");
let openedFigure = null; // the source figure in the page

function openFigure(figure) {
  openedFigure = figure;
  const image = figure.querySelector("svg").cloneNode(true);
  stage.replaceChildren(image);
  const titles = [figure.closest("section")?.querySelector("h3"), figure.querySelector("figcaption")];
  viewer.querySelector("h2").textContent = titles
    .filter(Boolean)
    .map((title) => title.innerText)
    .join(" \u00b7 ");
  getById("earlier").hidden = getById("later").hidden = listSiblingFigures(figure).length < 2;
  setZoom(null);
  if (!viewer.open) {
    viewer.showModal();
    getById("close").focus();
  }
  viewer.dispatchEvent(new Event("figurechange"));
}

// Zooms to `point` in frame coordinates, or to the full image if `point` is null.
function setZoom(point) {
  const image = stage.firstChild,
    [left, top, width, height] = image.dataset.whole.split(" ").map(Number);
  const clamp = (centre, from, size) => Math.max(from, Math.min(centre - size / ZOOM / 2, from + size - size / ZOOM));
  const viewBox = point && [clamp(point.x, left, width), clamp(point.y, top, height), width / ZOOM, height / ZOOM];
  image.setAttribute("viewBox", viewBox?.join(" ") ?? image.dataset.whole);
  getById("zoom").ariaPressed = Boolean(point);
}

function toggleZoom(point) {
  const outlined = stage.querySelector(".item") ?? stage.querySelector("path:not(.slot)") ?? stage.querySelector("use");
  const { x, y, width, height } = outlined.getBBox();
  setZoom(getById("zoom").ariaPressed === "true" ? null : (point ?? { x: x + width / 2, y: y + height / 2 }));
}

function toggleOutlines() {
  getById("outlines").ariaPressed = !document.body.classList.toggle("without-outlines");
}

function listSiblingFigures(figure) {
  return [...(figure.closest(".row") ?? figure.parentNode).querySelectorAll("figure:has(svg)")];
}

function stepFigure(step) {
  const figures = listSiblingFigures(openedFigure);
  openFigure(figures.at((figures.indexOf(openedFigure) + step) % figures.length));
}

document.addEventListener("click", ({ target }) => target.closest(".picture") && openFigure(target.closest("figure")));
stage.addEventListener("click", ({ clientX, clientY }) => {
  toggleZoom(new DOMPoint(clientX, clientY).matrixTransform(stage.firstChild.getScreenCTM().inverse()));
});
viewer.addEventListener("click", ({ target }) => target === viewer && viewer.close());
getById("earlier").onclick = () => stepFigure(-1);
getById("later").onclick = () => stepFigure(1);
getById("zoom").onclick = () => toggleZoom();
getById("outlines").onclick = toggleOutlines;
getById("close").onclick = () => viewer.close();
bindKeys(() => ({
  o: toggleOutlines,
  ...(viewer.open && { z: () => toggleZoom(), arrowleft: () => stepFigure(-1), arrowright: () => stepFigure(1) }),
}));
