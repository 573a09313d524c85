// What the mouse, a finger and the keyboard do on a chart.

const GESTURES = [
  "Drag across a graph to zoom, and with Shift to pan; Ctrl and the wheel zoom too, and a double click shows all.",
  "On a focused graph, ← and → read its values and pan with Shift, + and − zoom, 0 shows all, and Enter opens a job.",
];
/** In pixels. A shorter drag is a click. */
const SHORTEST_DRAG = 6;
const KEY_STEPS = 50;

/** @param {Hit | null} hit */
function openHit(hit) {
  const subject = hit && subjectOf(hit);
  if (subject) openDetails(...subject);
}

/** @param {Chart} chart */
function followPointer(chart) {
  const { body, zoom } = chart;
  /** @type {{x: number, share: number, shown: Stretch, pans: boolean} | null} */
  let drag = null;
  let wasDrag = false;
  /** @param {MouseEvent} event */
  const readAt = (event) => {
    if (chart.isOutdated) chart.draw();
    const { share, plot, y } = chart.locate(event);
    return read(chart, share, { plot, y, top: event.clientY - chart.element.getBoundingClientRect().top });
  };
  body.addEventListener("pointerdown", (event) => {
    if (event.button !== 0 || !event.isPrimary) return;
    drag = { x: event.clientX, share: chart.locate(event).share, shown: chart.shown(), pans: event.shiftKey };
    wasDrag = false;
    // The element under the pointer is replaced at each drawing.
    body.setPointerCapture(event.pointerId);
  });
  body.addEventListener("pointermove", (event) => {
    wasDrag ||= drag !== null && Math.abs(event.clientX - drag.x) >= SHORTEST_DRAG;
    if (!drag || !wasDrag) return void readAt(event);
    const { share } = chart.locate(event);
    chart.reading.replaceChildren();
    if (drag.pans) zoom.pan(drag.shown, drag.share - share);
    else markCursor(chart, chart.valueAt(drag.share), chart.valueAt(share));
  });
  body.addEventListener("pointerup", (event) => {
    if (drag && wasDrag && !drag.pans) {
      const [a, b] = [drag.share, chart.locate(event).share].map((share) => chart.valueAt(share));
      if (a !== b) zoom.show([Math.min(a, b), Math.max(a, b)]);
    }
    drag = null;
  });
  body.addEventListener("click", (event) => {
    if (wasDrag) return;
    stopReading();
    openHit(readAt(event));
  });
  body.addEventListener("pointercancel", () => {
    drag = null;
    stopReading();
  });
  body.addEventListener("pointerleave", (event) => event.pointerType !== "touch" && stopReading());
  body.addEventListener("dblclick", () => zoom.show(null));
  body.addEventListener(
    "wheel",
    (event) => {
      const isSideways = Math.abs(event.deltaX) > Math.abs(event.deltaY) && zoom.shown;
      if (event.ctrlKey || event.metaKey) {
        zoom.scale(chart.shown(), Math.exp(clamp(event.deltaY, -40, 40) / 100), chart.locate(event).share);
      } else if (isSideways) zoom.pan(chart.shown(), event.deltaX / chart.width);
      else return;
      event.preventDefault();
    },
    { passive: false },
  );
}

/** @param {Chart} chart */
function followKeys(chart) {
  const { element, zoom } = chart;
  let share = 0.5;
  element.addEventListener("blur", stopReading);
  element.addEventListener("keydown", (event) => {
    if (event.target !== element || event.ctrlKey || event.metaKey || event.altKey) return;
    const direction = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    const factor = { "+": 0.5, "=": 0.5, "-": 2 }[event.key];
    if (direction && event.shiftKey) zoom.pan(chart.shown(), direction / 4);
    else if (direction) {
      share = clamp(share + direction / KEY_STEPS, 0, 1);
      read(chart, share);
    } else if (factor) zoom.scale(chart.shown(), factor, share);
    else if (event.key === "0") zoom.show(null);
    else if (event.key === "Enter") openHit(read(chart, share));
    else if (event.key === "Escape") stopReading();
    else return;
    event.preventDefault();
  });
}
