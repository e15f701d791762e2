// The flight page: connects the player, its timeline, the search box and the lists of questions and signs.
const flight = readJson("flight-data");
const signs = flight.signs.map((sign, index) => ({ ...sign, index, figure: getById(`sign-${index}`) }));
const signsByTime = signs.toSorted((first, second) => first.best_s - second.best_s);
const questions = [...document.querySelectorAll(".question")].map((section) => ({
  section,
  words: [...section.querySelectorAll("h3, .word")].map((node) => node.textContent),
}));
let hits = signsByTime, // the signs that match the search
  stillFigure = null, // the figure that replaces the video, if that cannot be played
  visibleKey = null; // identifies the overlays that are listed under the player

const timeline = new Timeline(flight.duration_s, signs, flight.sample_times_s, (time) => {
  const interval = flight.video?.interval_s ?? 1;
  player.seek(Math.round(time / interval) * interval, {});
});
const player = new Player(flight, (time, overlays) => {
  timeline.setTime(time);
  getById("time").value = formatTime(time);
  getById("frame-number").value = flight.video ? `frame ${Math.round(time / flight.video.interval_s)}` : "";
  listVisibleSigns(overlays);
  if (!player.isReady) showStill(player.selection.figure ?? findNearestSign(time)?.figure);
});

function findNearestSign(time) {
  const measureGap = (sign) => Math.abs(sign.best_s - time);
  return hits.reduce((nearest, sign) => (measureGap(sign) < measureGap(nearest) ? sign : nearest), hits[0]);
}

// Loads the images that `container` uses. Loading hundreds at once would delay the page.
function loadImages(container) {
  for (const use of container.querySelectorAll("use")) {
    const image = document.querySelector(use.getAttribute("href"));
    if (!image.hasAttribute("href")) image.setAttribute("href", image.dataset.href);
  }
}

function showStill(figure) {
  if (figure === stillFigure) return;
  stillFigure = figure;
  const parts = [...(figure?.querySelectorAll(".seek svg, figcaption") ?? [])];
  getById("still").replaceChildren(...parts.map((part) => part.cloneNode(true)));
  loadImages(getById("still"));
}

function listVisibleSigns(overlays) {
  const key = overlays.map(({ text }) => text).join("\n");
  if (key === visibleKey) return;
  visibleKey = key;
  getById("visible").replaceChildren(...overlays.map(({ text }) => buildElement("li", "", text)));
}

// Seeks to the frame that `data` describes: the `dataset` of a button, or the same fields of a sign.
function select({ time, sign, corners }, figure = signs[sign]?.figure) {
  document.querySelector("figure.chosen")?.classList.remove("chosen");
  figure?.classList.add("chosen");
  player.seek(+time, { time: +time, signIndex: +sign, corners: corners && JSON.parse(corners), figure });
}

// Selects the hit after the current one or, if `direction` is -1, before it. It wraps around.
function stepHit(direction) {
  if (!hits.length) return;
  const current = hits.findIndex(({ index, best_s }) => index === player.selection.signIndex && best_s === player.time);
  const following = hits.findIndex(({ best_s }) => best_s >= player.time);
  const index = current >= 0 ? current + direction : (following < 0 ? hits.length : following) - (direction < 0);
  const sign = hits.at(index % hits.length);
  select({ time: sign.best_s, sign: sign.index });
  if (isSearching() || !questions.length) sign.figure.scrollIntoView({ block: "nearest" });
}

function isSearching() {
  return Boolean(getById("search").value.trim());
}

function applySearch() {
  const matches = buildSearchPredicate(getById("search").value, (row) => row.words ?? [row.text]);
  hits = signsByTime.filter(matches);
  const hitSet = new Set(hits);
  for (const sign of signs) {
    sign.figure.hidden = !hitSet.has(sign);
    timeline.bars[sign.index].className = !isSearching() ? "" : hitSet.has(sign) ? "hit" : "filtered";
  }
  for (const question of questions) question.section.hidden = !matches(question);
  if (questions.length) getById("questions").hidden = questions.every(({ section }) => section.hidden);
  getById("hit-count").value = isSearching() ? `${formatCount(hits.length)} of ${formatCount(signs.length)} signs` : "";
  getById("no-hits").hidden = hits.length > 0;
  player.isHit = isSearching() ? matches : () => false;
  player.draw();
}

document.addEventListener("click", ({ target }) => {
  const button = target.closest("[data-time]");
  if (button) select(button.dataset, button.closest("figure") ?? undefined);
});
getById("search").oninput = applySearch;
getById("search").onkeydown = ({ key, shiftKey, target }) => {
  if (key === "Enter") stepHit(shiftKey ? -1 : 1);
  if (key === "Escape") target.blur();
};
getById("previous-sign").onclick = () => stepHit(-1);
getById("next-sign").onclick = () => stepHit(1);
getById("previous-frame").onclick = () => player.stepFrames(-1);
getById("next-frame").onclick = () => player.stepFrames(1);
getById("play").onclick = getById("frame").onclick = () => player.togglePlayback();
getById("magnify").onclick = () => player.toggleZoom();
getById("still").onclick = () => stillFigure?.querySelector("svg") && openFigure(stillFigure);
bindKeys(({ shiftKey }) => {
  if (viewer.open) return {};
  const frameCount = shiftKey && player.isReady ? Math.max(1, Math.round(1 / flight.video.interval_s)) : 1;
  const step = (direction) => () => (player.isReady ? player.stepFrames(direction * frameCount) : stepHit(direction));
  return {
    "/": () => getById("search").select(),
    arrowleft: step(-1),
    arrowright: step(1),
    p: () => stepHit(-1),
    n: () => stepHit(1),
    ...(player.isReady && { " ": () => player.togglePlayback(), z: () => player.toggleZoom() }),
  };
});
const imageObserver = new IntersectionObserver(
  (entries) => entries.forEach(({ target, isIntersecting }) => isIntersecting && loadImages(target)),
  { rootMargin: "300px" },
);
for (const figure of document.querySelectorAll("figure")) imageObserver.observe(figure);
viewer.addEventListener("figurechange", () => loadImages(viewer));
window.addEventListener("beforeprint", () => loadImages(document));
// Scrolling to a sign must not leave it under the parts of the page that are sticky.
new ResizeObserver(([{ target }]) => {
  document.documentElement.style.setProperty("--player-height", `${target.offsetHeight}px`);
}).observe(getById("player"));
player.seek(signsByTime[0]?.best_s ?? 0);
applySearch(); // a browser may restore the query on reload
