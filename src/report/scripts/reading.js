// The values under the pointer or the keyboard's cursor, and the job or worker there.

/** @typedef {{layer: Layer, plot: Plot, at: number}} Hit */

/** How far from a symbol, in pixels, still counts as on it. */
const REACH = 12;

/** The nearest symbol or, without a y, the highest. @type {(plot: Plot, x: number, y: number | null) => Hit | null} */
function symbolAt(plot, x, y) {
  /** @type {Hit | null} */
  let best = null;
  let least = Infinity;
  for (const layer of plot.layers.filter(isSymbol)) {
    plot.each(layer, (at) => {
      const aside = plot.across(layer.x[at]) - x;
      if (Math.abs(aside) > REACH) return;
      const distance = y === null ? plot.down(layer.y[at]) : Math.hypot(aside, plot.down(layer.y[at]) - y);
      if (distance < least && (y === null || distance <= REACH)) [best, least] = [{ layer, plot, at }, distance];
    });
  }
  return best;
}

/** The foremost. @type {(plot: Plot, x: number, y: number | null) => Hit | null} */
function rectAt(plot, x, y) {
  /** @type {Hit | null} */
  let found = null;
  for (const layer of plot.layers.filter(({ mark, shown }) => mark === "rects" && shown !== "when_crowded")) {
    plot.each(layer, (at) => {
      if (x < plot.across(layer.x[at]) - 0.5 || x > plot.across(layer.x2[at]) + 0.5) return;
      const [, upper, , lower] = boxOf(plot, layer, at);
      if (y === null || (upper <= y && y <= lower)) found = { layer, plot, at };
    });
  }
  return found;
}

/** @type {(layer: Layer, label: string, value?: string) => HTMLElement} */
function readingLine(layer, label, value = "") {
  return html("div", {}, swatch(layer), label, " ", html("strong", {}, value));
}

/** @type {(chart: Chart, hit: Hit) => HTMLElement[]} */
function describeHit(chart, { layer, plot, at }) {
  const job = LISTINGS.get("jobs")?.nameOf(layer.jobs[at]);
  const worker = LISTINGS.get("workers")?.nameOf(layer.workers[at]);
  const who = [job && `Job ${job}`, worker && `Worker ${worker}`].filter(Boolean).join(", ");
  const { y } = plot.panel;
  let value = Number.isFinite(layer.y2[at]) && !plot.rows ? valueText(y, layer.y2[at]) : "";
  if (layer.mark === "rects" && who) value = `for ${duration(layer.x2[at] - layer.x[at])}`;
  else if (chart.zoom !== TIME && !who) value += ` at ${valueText(chart.data.x, layer.x[at])}`;
  const labels = plot.layers.filter(({ mark }) => mark === "labels");
  const named = labels.map(({ x, y, texts }) =>
    texts.find((_, own) => x[own] === layer.x[at] && y[own] === layer.y[at]),
  );
  return [html("div", {}, html("strong", {}, who || named.join(""))), readingLine(layer, layer.label, value)];
}

/** What the lines, areas and faults of a plot say at x. @type {(plot: Plot, x: number) => HTMLElement[]} */
function describeColumn(plot, x) {
  return plot.layers.flatMap((layer) => {
    if (isStepped(layer)) {
      const value = layer.y[countUpTo(layer.x, x) - 1];
      const label = layer.label || plot.panel.y.label;
      return Number.isFinite(value) ? [readingLine(layer, label, valueText(plot.panel.y, value))] : [];
    }
    if (!isBackdrop(layer) && layer.mark !== "labels") return [];
    const slack =
      ((plot.shown[1] - plot.shown[0]) / (plot.sides[1] - plot.sides[0])) * (layer.mark === "bands" ? 1 : 4);
    const near = [...layer.x.keys()].filter((at) => layer.x[at] - slack <= x && x <= layer.x2[at] + slack);
    if (layer.mark === "labels") {
      return near.filter((at) => layer.y[at] === Infinity).map((at) => html("div", {}, layer.texts[at]));
    }
    const length = layer.mark === "bands" && near.length ? `for ${duration(layer.x2[near[0]] - layer.x[near[0]])}` : "";
    return near.length ? [readingLine(layer, layer.label, length)] : [];
  });
}

/** Marks a stretch of x, or one value, on a chart. @type {(chart: Chart, from: number, to?: number) => void} */
function markCursor(chart, from, to = from) {
  const plot = chart.drawn[0]?.plot;
  chart.cursor.hidden = chart.isOutdated || !(from >= plot.shown[0] && from <= plot.shown[1]);
  const [left, right] = [plot.across(from), plot.across(to)];
  const box = { left: Math.min(left, right), width: Math.abs(right - left), top: chart.body.offsetTop + 20 };
  chart.cursor.style.cssText = `left: ${box.left}px; width: ${box.width}px; top: ${box.top}px`;
}

/**
 * Shows the values at this share of the way across, and returns what a click there would open.
 * @type {(chart: Chart, share: number, pointer?: {plot: Plot, y: number, top: number}) => Hit | null}
 */
function read(chart, share, pointer) {
  if (chart.isOutdated) chart.draw();
  const [x, plots] = [chart.valueAt(share), chart.drawn.map(({ plot }) => plot)];
  const [across, y] = [plots[0].across(x), pointer?.y ?? null];
  const searched = pointer ? [pointer.plot] : plots;
  const hit = searched.map((plot) => symbolAt(plot, across, y) ?? rectAt(plot, across, y)).find(Boolean) ?? null;
  const [from, to] = chart.shown();
  const all = [...(hit ? describeHit(chart, hit) : []), ...plots.flatMap((plot) => describeColumn(plot, x))];
  const lines = [...new Map(all.map((line) => [line.textContent, line])).values()];
  const isWhole = chart.data.x.kind === "count";
  const place = valueText(chart.data.x, isWhole ? Math.round(x) : x, to - from);
  chart.reading.replaceChildren(html("div", { class: "quiet" }, place), ...lines);
  const width = chart.reading.offsetWidth;
  const left = clamp(share < 0.5 ? across + 16 : across - 16 - width, 0, chart.width - width);
  chart.reading.style.cssText = `left: ${left}px; top: ${pointer ? pointer.top + 16 : chart.body.offsetTop + 24}px`;
  chart.body.style.cursor = hit && subjectOf(hit) ? "pointer" : "";
  for (const other of CHARTS.filter(({ zoom }) => zoom === chart.zoom)) markCursor(other, x);
  return hit;
}

function stopReading() {
  for (const chart of CHARTS) {
    chart.reading.replaceChildren();
    chart.cursor.hidden = true;
  }
}

/** The listing and key of what was hit, if the page knows more of it. @type {(hit: Hit) => [string, number] | undefined} */
function subjectOf({ layer, at }) {
  /** @type {[string, number][]} */
  const subjects = [
    ["jobs", layer.jobs[at]],
    ["workers", layer.workers[at]],
  ];
  return subjects.find(([listing, key]) => LISTINGS.get(listing)?.nameOf(key) !== undefined);
}
