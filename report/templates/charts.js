// Draws a route map or a timeline, with markers that are buttons.
// Coordinates are CSS pixels, so markers and labels keep their size on a phone.
const MARGIN = 26,
  MAX_NAMES = 8,
  METRES_PER_DEGREE = 111320;
const STEPS_S = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 1800, 3600, 7200, 36000];

function createSvgElement(name, attributes, text = "") {
  const node = document.createElementNS("http://www.w3.org/2000/svg", name);
  for (const [attribute, value] of Object.entries(attributes)) node.setAttribute(attribute, value);
  node.textContent = text;
  return node;
}

class Chart {
  // `layOut(width)` returns the height, the background shapes, and `locate(item)`, which returns [x, y].
  // `describe(item)` returns its name and its marker's class. `onSelect` receives a clicked marker's items.
  constructor(parent, layOut, describe, onSelect) {
    Object.assign(this, { layOut, describe, onSelect, items: [], box: buildElement("div", "chart") });
    parent.append(this.box);
    new ResizeObserver(() => this.box.clientWidth !== this.width && this.show(this.items)).observe(this.box);
  }

  // Draws `items`. Those less than a marker's width apart are merged into one marker, with the first item's class.
  show(items) {
    Object.assign(this, { items, width: this.box.clientWidth });
    const { height, shapes, locate } = this.layOut(this.width);
    const markerPx = parseFloat(getComputedStyle(this.box).getPropertyValue("--mark"));
    const markers = [],
      byPixel = new Map();
    for (const item of items) {
      const [x, y] = locate(item).map(Math.round),
        pixel = x * 4096 + y;
      const isNear = (marker) => Math.abs(marker.x - x) < markerPx && Math.abs(marker.y - y) < markerPx;
      let marker = byPixel.get(pixel) ?? markers.find(isNear);
      if (!marker) markers.push((marker = { x, y, items: [] }));
      byPixel.set(pixel, marker);
      marker.items.push(item);
    }
    const drawing = createSvgElement("svg", { viewBox: `0 0 ${this.width} ${height}`, "aria-hidden": true });
    drawing.append(...shapes);
    markers.sort((first, second) => first.x - second.x || first.y - second.y);
    this.box.replaceChildren(drawing, ...markers.map((marker) => this.createButton(marker, height)));
  }

  createButton({ x, y, items }, height) {
    const descriptions = items.slice(0, MAX_NAMES).map(this.describe),
      omittedCount = items.length - descriptions.length;
    const count =
      items.length > 999 ? `${Math.round(items.length / 1000)}k` : items.length > 1 && `${items.length}`;
    const button = buildElement("button", `mark ${descriptions[0].className}`, buildElement("span", "", count));
    const suffix = omittedCount ? ` and ${omittedCount} more` : "";
    button.title = button.ariaLabel = descriptions.map(({ name }) => name).join(", ") + suffix;
    Object.assign(button.style, { left: `${(100 * x) / this.width}%`, top: `${(100 * y) / height}%` });
    button.onclick = () => this.onSelect(items);
    return button;
  }
}

// Returns a Chart layout. `getTime(item)` is in seconds.
function createTimelineLayout(length, getTime, { hasAxis = true, extraHeight = 0 } = {}) {
  return (width) => {
    const x = (time) => MARGIN + (Math.min(time, length) / length) * (width - 2 * MARGIN);
    const step = STEPS_S.find((seconds) => x(seconds) - x(0) >= 64) ?? length + 1,
      y = 24;
    const times = Array.from({ length: hasAxis ? Math.floor(length / step) + 1 : 0 }, (_, index) => index * step);
    const ticks = createSvgElement("path", {
      d: `M${x(0)} ${y}H${x(length)}` + times.map((time) => `M${x(time)} ${y}v8`).join(""),
    });
    const createLabel = (time) =>
      createSvgElement("text", { x: x(time), y: y + 32, "text-anchor": "middle" }, formatTime(time).slice(0, -2));
    return {
      height: 64 + extraHeight,
      shapes: [ticks, ...times.map(createLabel)],
      locate: (item) => [x(getTime(item)), y],
    };
  };
}

// Returns a Chart layout. `points` has every marker's [latitude, longitude], so that filtering does not move the map.
function createMapLayout(routes, points, getPoint) {
  const [north, east] = points[0],
    longitudeScale = Math.cos((north * Math.PI) / 180);
  const toMetres = ([latitude, longitude]) =>
    [(((longitude - east + 540) % 360) - 180) * longitudeScale, north - latitude]
      .map((degrees) => degrees * METRES_PER_DEGREE);
  const all = [...routes.flat(), ...points].map(toMetres);
  const [left, top, right, bottom] = [Math.min, Math.max].flatMap((pick) =>
    [0, 1].map((axis) => all.reduce((extreme, point) => pick(extreme, point[axis]), 0)),
  );
  return (width) => {
    const scale = Math.min((width - 2 * MARGIN) / Math.max(right - left, 2), 320 / Math.max(bottom - top, 0.5));
    const toPixels = (point) => {
      const [x, y] = toMetres(point);
      return [width / 2 + (x - (left + right) / 2) * scale, MARGIN + (y - top) * scale];
    };
    const height = (bottom - top) * scale + 2 * MARGIN + 20,
      metres = 10 ** Math.floor(Math.log10(width / 4 / scale));
    const end = 12 + metres * scale,
      label = metres >= 1000 ? `${metres / 1000} km` : `${+metres.toFixed(3)} m`;
    const shapes = routes.map((route) => createSvgElement("polyline", { points: route.map(toPixels).join(" ") }));
    shapes.push(
      createSvgElement("path", { d: `M12 ${height - 15}v5H${end}v-5` }),
      createSvgElement("text", { x: end + 6, y: height - 9 }, label),
    );
    return { height, shapes, locate: (item) => toPixels(getPoint(item)) };
  };
}
