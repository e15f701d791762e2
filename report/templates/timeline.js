// The player's slider: a bar for each sign, a tick for each sampled frame, and the playhead.
const LANE_COUNT = 4,
  MIN_LABEL_SPACING_PX = 64;

class Timeline {
  // `onSeek(time)` receives the time under the pointer, while it is pressed.
  constructor(duration, signs, sampleTimes, onSeek) {
    Object.assign(this, { duration, slider: getById("timeline") });
    const laneEnds = Array(LANE_COUNT).fill(-Infinity);
    this.bars = signs.map(({ text, first_s, last_s }) => {
      const freeLane = laneEnds.findIndex((end) => end + duration / 200 < first_s),
        lane = freeLane < 0 ? laneEnds.indexOf(Math.min(...laneEnds)) : freeLane;
      laneEnds[lane] = last_s;
      const bar = Object.assign(buildElement("i", ""), { title: text });
      const top = `${(100 * lane) / LANE_COUNT}%`;
      Object.assign(bar.style, { top, left: this.toPercent(first_s), width: this.toPercent(last_s - first_s) });
      return bar;
    });
    getById("bars").append(...this.bars);
    getById("samples").setAttribute("d", sampleTimes.map((time) => `M${time / duration} 0v1`).join(""));
    const { slider } = this;
    const seekToPointer = ({ clientX, pointerId }) => {
      const { left, width } = slider.getBoundingClientRect();
      if (slider.hasPointerCapture(pointerId)) onSeek(((clientX - left) / width) * duration);
    };
    slider.onpointermove = seekToPointer;
    slider.onpointerdown = (event) => {
      slider.setPointerCapture(event.pointerId);
      seekToPointer(event);
    };
    new ResizeObserver(() => this.drawAxis()).observe(slider);
  }

  toPercent(time) {
    return `${(100 * time) / this.duration}%`;
  }

  drawAxis() {
    const pixelsPerSecond = this.slider.clientWidth / this.duration;
    const step = STEPS_S.find((seconds) => seconds * pixelsPerSecond >= MIN_LABEL_SPACING_PX) ?? this.duration;
    const labelCount = Math.max(0, Math.ceil((this.duration - MIN_LABEL_SPACING_PX / 2 / pixelsPerSecond) / step));
    const createLabel = (_, index) => {
      const label = buildElement("span", "", formatTime(index * step).slice(0, -2));
      label.style.left = this.toPercent(index * step);
      return label;
    };
    getById("axis").replaceChildren(...Array.from({ length: labelCount }, createLabel));
  }

  setTime(time) {
    getById("playhead").style.left = this.toPercent(time);
    Object.assign(this.slider, { ariaValueNow: time.toFixed(3), ariaValueText: formatTime(time) });
  }
}
