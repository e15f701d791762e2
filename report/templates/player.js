// The video, with each sign's outline and text over it. Times are in seconds from the first frame, as in the scan.
const PLAYER_ZOOM = 3,
  LABEL_WIDTH = 0.3, // of the frame: a small sign's label wraps at this width, to stay clear of its neighbours
  MAX_DURATION_ERROR_S = 2; // a file whose duration differs by more is another recording

class Player {
  // `onTime(time, overlays)` receives each displayed time and the overlays that are visible then.
  constructor(flight, onTime) {
    Object.assign(this, { flight, onTime, video: getById("video"), time: 0, displayedTime: 0, isReady: false });
    Object.assign(this, { selection: {}, isHit: () => false, isZoomed: false });
    this.setAspect(...flight.frame_size);
    const { video } = this;
    if (!video) return;
    this.origin = flight.video.origin_s;
    video.onloadedmetadata = () => this.checkVideo();
    video.onerror = () => this.showFallback(this.describeError());
    video.onplay = video.onpause = () => {
      getById("play").ariaLabel = video.paused ? "Play" : "Pause";
      getById("player").classList.toggle("playing", !video.paused);
    };
    getById("video-file").onchange = ({ target: { files } }) => {
      if (!files.length) return;
      Object.assign(this, { chosenName: files[0].name, isReady: false });
      video.src = URL.createObjectURL(files[0]);
    };
    const drawFrame = (_, { mediaTime }) => {
      if (this.isReady) {
        if (!video.paused) this.time = mediaTime - this.origin;
        this.draw(mediaTime - this.origin);
      }
      video.requestVideoFrameCallback(drawFrame);
    };
    video.requestVideoFrameCallback(drawFrame);
    video.src = flight.video.url;
  }

  get name() {
    return this.chosenName ?? unescapeUrl(this.flight.video.url);
  }

  setAspect(width, height) {
    getById("player").style.setProperty("--aspect", width / height);
  }

  checkVideo() {
    const { video, flight } = this;
    if (!video.videoWidth) return this.showFallback(this.describeCodecError());
    const duration = video.duration - this.origin;
    if (flight.is_complete && Math.abs(duration - flight.duration_s) > MAX_DURATION_ERROR_S + this.origin) {
      const lengths = `it lasts ${formatTime(duration)}, not ${formatTime(flight.duration_s)}`;
      return this.showFallback(`${this.name} is not the video that was read: ${lengths}.`);
    }
    this.isReady = true;
    this.setAspect(video.videoWidth, video.videoHeight);
    getById("player").dataset.state = "ready";
    this.seek(this.time);
  }

  // Browsers report a missing file and an unsupported one with the same error code.
  describeError() {
    const isSupported = this.video.canPlayType(this.flight.video.mime_type);
    if (this.chosenName || !isSupported || this.isReady) return this.describeCodecError();
    return `The video was not found at ${this.name}, relative to this page, or this browser cannot decode it.`;
  }

  describeCodecError() {
    const format = this.chosenName ? "" : ` (${this.flight.video.description})`;
    return `This browser cannot play ${this.name}${format}. Convert it to H.264 in MP4, and choose the copy.`;
  }

  showFallback(reason) {
    this.isReady = false;
    getById("fallback-reason").textContent = reason;
    getById("player").dataset.state = "fallback";
    this.setAspect(...this.flight.frame_size);
    this.draw(this.time);
  }

  // Pauses at `time`. `selection` has the `signIndex` or the `corners` to highlight, and their `figure`.
  seek(time, selection = this.selection) {
    const interval = this.flight.video?.interval_s ?? 0;
    this.time = Math.max(0, Math.min(time, this.flight.duration_s - interval));
    this.selection = selection;
    if (this.isReady) {
      this.video.pause();
      this.video.currentTime = this.origin + this.time + interval / 4; // rounding must not select the previous frame
    }
    // Until the new frame is displayed, the outlines stay on the old one.
    this.draw(this.isReady ? this.displayedTime : this.time);
  }

  stepFrames(count) {
    this.seek(this.time + count * this.flight.video.interval_s);
  }

  togglePlayback() {
    if (this.video.paused) this.video.play().catch(() => {}); // a seek rejects a pending play()
    else this.seek(this.time);
  }

  toggleZoom() {
    getById("magnify").ariaPressed = this.isZoomed = !this.isZoomed;
    this.draw();
  }

  draw(time = this.displayedTime) {
    this.displayedTime = time;
    const { selection, flight } = this;
    const visible = flight.overlays
      .filter(({ times_s }) => times_s[0] <= time && time <= times_s.at(-1))
      .map((overlay) => ({
        ...overlay,
        corners: interpolateCorners(overlay, time),
        isSelected: overlay.sign_index === selection.signIndex || this.isHit(overlay),
      }));
    const isAtSelection = selection.corners && Math.abs(time - selection.time) < flight.video?.interval_s;
    const drawn = isAtSelection ? [...visible, { corners: selection.corners, isSelected: true }] : visible;
    const createOutline = ({ corners, isSelected }) =>
      createSvgElement("polygon", { points: corners.join(" "), class: isSelected ? "selected" : "" });
    getById("overlay-outlines").replaceChildren(...drawn.map(createOutline));
    getById("overlay-labels").replaceChildren(...visible.flatMap((overlay) => this.createLabel(overlay)));
    this.applyZoom(drawn.findLast(({ isSelected }) => isSelected) ?? drawn[0]);
    this.onTime(this.time, visible);
  }

  // Returns [left, top, right, bottom] of `corners`, as fractions of the frame.
  measureBounds(corners) {
    const [xs, ys] = this.flight.frame_size.map((side, axis) =>
      corners.filter((_, index) => index % 2 === axis).map((value) => value / side),
    );
    return [Math.min(...xs), Math.min(...ys), Math.max(...xs), Math.max(...ys)];
  }

  // Returns the label of an overlay: centred above it, or below it at the top of the frame.
  createLabel({ text, corners, isSelected }) {
    const [left, top, right, bottom] = this.measureBounds(corners);
    if (right < 0 || left > 1 || bottom < 0 || top > 1) return [];
    const label = buildElement("span", isSelected ? "selected" : "", text);
    const toPercent = (fraction) => `${100 * Math.max(0, fraction)}%`;
    const centre = Math.min(Math.max((left + right) / 2, LABEL_WIDTH / 3), 1 - LABEL_WIDTH / 3),
      maxWidth = Math.min(Math.max(LABEL_WIDTH, 1.2 * (right - left)), 2 * centre, 2 - 2 * centre);
    Object.assign(
      label.style,
      { left: toPercent(centre), maxWidth: toPercent(maxWidth) },
      top > 0.12 ? { bottom: toPercent(1 - top) } : bottom < 0.88 ? { top: toPercent(bottom) } : { top: 0 },
    );
    return [label];
  }

  // Centres the zoom on `overlay`. Without one, the zoom stays where it is.
  applyZoom(overlay) {
    if (overlay) this.zoomBounds = this.measureBounds(overlay.corners);
    const [left, top, right, bottom] = this.zoomBounds ?? [0, 0, 1, 1],
      scale = this.isZoomed ? PLAYER_ZOOM : 1;
    const offset = (centre) => `${100 * Math.max(1 - scale, Math.min(0, 0.5 - centre * scale))}%`;
    const size = `${100 * scale}%`;
    const position = { left: offset((left + right) / 2), top: offset((top + bottom) / 2) };
    Object.assign(getById("frame").style, { width: size, height: size, ...position });
  }
}

function interpolateCorners({ times_s, corners }, time) {
  const index = Math.max(1, times_s.findIndex((keyTime) => keyTime >= time));
  const fraction = (time - times_s[index - 1]) / (times_s[index] - times_s[index - 1]);
  return corners[index - 1].map((start, axis) => start + fraction * (corners[index][axis] - start));
}

function unescapeUrl(url) {
  try {
    return decodeURIComponent(url);
  } catch {
    return url; // the file's name is not UTF-8
  }
}
