// The charts of a check's page: a route map of the flights that have positions, and a timeline for each of the rest.
const MAX_TIMELINES = 12,
  MAX_MARKER_CODES = 8;

// A chart of rows. A marker has the colour and the row count of its most severe status, and a ring of all its statuses.
class RowChart extends Chart {
  constructor(parent, layOut, includesRow, onSelect) {
    super(parent, layOut, (row) => ({ name: row.code, className: "" }), onSelect);
    this.includesRow = includesRow;
  }

  createButton(marker, height) {
    const button = super.createButton(marker, height),
      counts = countByStatus(marker.items),
      [[worstStatus, worstCount]] = counts;
    const worstRows = marker.items.filter((row) => row.status === worstStatus);
    const sortedRows = [...worstRows, ...marker.items.filter((row) => row.status !== worstStatus)];
    const codes = sortedRows.slice(0, MAX_MARKER_CODES).map((row) => row.code);
    if (sortedRows.length > codes.length) codes.push("\u2026");
    button.title = button.ariaLabel = `${formatStatusCounts(counts)}: ${codes.join(", ")}`;
    button.classList.add("row-marker", worstStatus);
    button.classList.toggle("estimated", !worstRows.some((row) => row.recognition));
    const countText = worstCount > 999 ? `${Math.round(worstCount / 1000)}k` : worstCount;
    button.firstChild.textContent = sortedRows.length > 1 ? countText : "";
    if (counts.length > 1) button.style.setProperty("--ring", buildRingGradient(counts, sortedRows.length));
    return button;
  }
}

function buildRingGradient(counts, rowCount) {
  let cumulativeCount = 0;
  const stops = counts.map(([status, count]) => `var(--${status}) 0 ${(cumulativeCount += count) / rowCount}turn`);
  return `conic-gradient(${stops})`;
}

// Creates the charts, and returns them. `onSelect` receives the rows of a clicked marker.
function createCharts(onSelect) {
  const createdCharts = [];
  function addChart(section, layOut, includesRow, title) {
    section.hidden = false;
    if (title) section.append(buildElement("p", "faint", title));
    createdCharts.push(new RowChart(section, layOut, includesRow, onSelect));
  }
  addRouteMap(addChart);
  addTimelines(addChart);
  return createdCharts;
}

function addRouteMap(addChart) {
  const routes = metadata.flights.map((flight) => flight.route);
  for (const row of rows.filter(({ flight }) => flight !== null)) {
    const route = routes[row.flight];
    row.point = row.recognition
      ? row.recognition.point
      : (route.find(([, , time]) => time >= row.time_s) ?? route.at(-1));
  }
  const getPoint = (row) => row.point,
    points = rows.map(getPoint).filter(Boolean);
  if (points.length) addChart(getById("route-map"), createMapLayout(routes, points, getPoint), getPoint);
}

function addTimelines(addChart) {
  const section = getById("timelines"),
    isTimed = (row) => row.flight !== null && !row.point,
    isPhoto = (index) => !metadata.flights[index].duration_s,
    compareNumbers = (first, second) => first - second;
  const flightIndexes = [...new Set(rows.filter(isTimed).map((row) => row.flight))]; // ordered by their most severe row
  const videoIndexes = flightIndexes.filter((index) => !isPhoto(index));
  for (const index of videoIndexes.slice(0, MAX_TIMELINES).sort(compareNumbers)) {
    const { name, duration_s } = metadata.flights[index],
      layOut = createTimelineLayout(duration_s, (row) => row.time_s);
    addChart(section, layOut, (row) => row.flight === index && isTimed(row), metadata.flights.length > 1 && name);
  }
  const photoIndexes = flightIndexes.filter(isPhoto).sort(compareNumbers),
    ordinals = new Map(photoIndexes.map((flightIndex, ordinal) => [flightIndex, ordinal]));
  if (ordinals.size > 1) {
    const layOut = createTimelineLayout(ordinals.size - 1, (row) => ordinals.get(row.flight), {
      hasAxis: false,
      extraHeight: -16,
    });
    addChart(section, layOut, (row) => ordinals.has(row.flight) && isTimed(row), "Photos, in order of file name");
  }
  const omittedCount = videoIndexes.length - MAX_TIMELINES;
  if (omittedCount > 0)
    section.append(buildElement("p", "faint", `${formatCount(omittedCount)} more videos are not drawn.`));
}
