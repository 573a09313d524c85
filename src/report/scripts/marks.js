// Draws a plot's layers, as chart/marks.rs does for files. Each layer is one path.

/** @typedef {(plot: Plot, layer: Layer) => SVGElement[]} Painter */

/** @type {(pixels: number) => number} */
const tenth = (pixels) => Math.round(pixels * 10) / 10;

/** @type {(d: string, layer: {color: string, dashed?: boolean}, width: number, cap?: string) => SVGElement} */
function stroked(d, { color, dashed }, width, cap = "butt") {
  // Dashes on a line that zigzags densely would be noise, and slow.
  const isDense = dashed && d.length > 20000;
  const dashes = dashed && !isDense ? "5 3" : "none";
  const style = { stroke: color, "stroke-width": isDense ? width / 2 : width, "stroke-dasharray": dashes };
  return svg("path", { d, fill: "none", "stroke-linecap": cap, "stroke-linejoin": "round", ...style });
}

/** @type {(text: string, x: number, y: number, anchor?: string, fill?: string) => SVGElement} */
function inscribed(text, x, y, anchor = "start", fill = "#222222") {
  return svg("text", { x: tenth(x), y: tenth(y + 4), "text-anchor": anchor, fill }, text);
}

/** Keeps the extremes of each pixel column. @type {Painter} */
function paintSteps(plot, layer) {
  let d = "";
  let [column, low, high, last] = [NaN, NaN, NaN, NaN];
  const flush = () => {
    if (low < high) d += `V${low}V${high}V${last}`;
    else if (!Number.isNaN(last)) d += `V${last}`;
  };
  plot.each(layer, (at) => {
    const [x, y] = [tenth(plot.across(layer.x[at])), tenth(plot.down(layer.y[at]))];
    if (Math.floor(x) === column && !Number.isNaN(y + last)) {
      [low, high, last] = [Math.min(low, y), Math.max(high, y), y];
      return;
    }
    flush();
    // A sample that stands alone is narrower than a pixel in a long period.
    if (!Number.isNaN(last)) d += `H${Number.isNaN(y) ? Math.max(x, column + 2) : x}`;
    else if (!Number.isNaN(y)) d += `M${x} ${y}`;
    [column, low, high, last] = [Math.floor(x), y, y, y];
  });
  flush();
  return [stroked(Number.isNaN(last) ? d : `${d}H${plot.sides[1]}`, layer, 1.6)];
}

/** @type {Painter} */
function paintLine(plot, layer) {
  let [d, pen] = ["", "M"];
  plot.each(layer, (at) => {
    const isGap = Number.isNaN(layer.y[at]);
    if (!isGap) d += `${pen}${tenth(plot.across(layer.x[at]))} ${tenth(plot.down(layer.y[at]))}`;
    pen = isGap ? "M" : "L";
  });
  return [stroked(d, layer, 1.6)];
}

/** @type {Painter} */
function paintSymbols(plot, layer) {
  /** One for each pixel. @type {Map<number, Stretch>} */
  const places = new Map();
  plot.each(layer, (at) => {
    const [x, y] = [tenth(plot.across(layer.x[at])), tenth(plot.down(layer.y[at]))];
    if (!Number.isNaN(y)) places.set(Math.round(x) * 4096 + Math.round(y), [x, y]);
  });
  /** @type {(shape: string) => string} */
  const atEach = (shape) => Array.from(places.values(), ([x, y]) => `M${x} ${y}${shape}`).join("");
  if (layer.mark === "crosses") return [stroked(atEach("m-3 -3l6 6m0 -6l-6 6"), layer, 1.5)];
  const dots = stroked(atEach("h.01"), layer, places.size < 100 ? 6.4 : places.size < 3000 ? 3.6 : 2.4, "round");
  return layer.mark === "stems" ? [stroked(atEach(`V${tenth(plot.down(0))}`), layer, 1), dots] : [dots];
}

/** Left, top, right and bottom. @type {(plot: Plot, layer: Layer, at: number) => number[]} */
function boxOf(plot, layer, at) {
  const [a, b] = layer.mark === "bands" ? [TOP, TOP + plot.height] : [plot.down(layer.y[at]), plot.down(layer.y2[at])];
  return [plot.across(layer.x[at]), Math.min(a, b), plot.across(layer.x2[at]), Math.max(a, b)];
}

/** Those with room name their jobs. @type {Painter} */
function paintRects(plot, layer) {
  const gap = layer.mark === "bands" ? 0 : 0.6;
  /** @type {(start: number, end: number) => number} */
  const far = (start, end) => tenth(end - start >= 3 ? end - gap : Math.max(end, start + THINNEST));
  const ink = Number.parseInt(layer.color.slice(3, 5), 16) < 165 ? "#ffffff" : "#222222";
  const isNamed = layer.jobs.length > 0 && !plot.layers.some((other) => other.mark === "labels");
  let d = "";
  /** @type {SVGElement[]} */
  const captions = [];
  plot.each(layer, (at) => {
    const [left, upper, right, lower] = boxOf(plot, layer, at);
    d += `M${tenth(left)} ${tenth(upper)}H${far(left, right)}V${far(upper, lower)}H${tenth(left)}Z`;
    const label = isNamed && lower - upper >= 11 && right - left >= 10 && LISTINGS.get("jobs")?.nameOf(layer.jobs[at]);
    if (label && textWidth(label) + 3 <= right - left) {
      captions.push(inscribed(label, (left + right) / 2, (upper + lower) / 2, "middle", ink));
    }
  });
  return [svg("path", { d, fill: layer.color }), ...captions];
}

/** @type {Painter} */
function paintErrorBars(plot, layer) {
  let d = "";
  plot.each(layer, (at) => {
    const [left, upper, right, lower] = boxOf(plot, layer, at).map(tenth);
    d += `M${left} ${(upper + lower) / 2}H${right}M${(left + right) / 2} ${upper}V${lower}`;
  });
  return [stroked(d, layer, 1)];
}

/** So many that they would hide the data become ticks along the upper edge. @type {Painter} */
function paintMarkers(plot, layer) {
  /** @type {Set<number>} */
  const xs = new Set();
  plot.each(layer, (at) => xs.add(Math.round(plot.across(layer.x[at]))));
  const length = xs.size > (plot.sides[1] - plot.sides[0]) / 20 ? 5 : plot.height;
  return [stroked(Array.from(xs, (x) => `M${x} ${TOP}v${length}`).join(""), layer, 1)];
}

/** Each at the first free place beside its point or, if that is on the upper edge, under it. @type {Painter} */
function paintLabels(plot, layer) {
  /** @type {number[][]} */
  const taken = [];
  for (const other of plot.layers.filter(isSymbol)) {
    plot.each(other, (at) => taken.push(boxOf(plot, other, at).map((side, place) => side + (place < 2 ? -3.5 : 3.5))));
  }
  /** @type {(box: number[]) => boolean} */
  const isFree = ([left, upper, right, lower]) =>
    left >= plot.sides[0] &&
    right <= plot.sides[1] &&
    upper >= TOP &&
    lower <= TOP + plot.height &&
    !taken.some((other) => other[0] < right && left < other[2] && other[1] < lower && upper < other[3]);
  /** @type {SVGElement[]} */
  const labels = [];
  plot.each(layer, (at) => {
    const text = fitted(layer.texts[at], (plot.sides[1] - plot.sides[0]) / 2 - 6);
    const [x, y, width] = [plot.across(layer.x[at]), plot.down(layer.y[at]), textWidth(text)];
    const lines = multiples(13, 0, layer.y[at] === Infinity ? plot.height : 0).map((drop) => y + 11 + drop);
    const boxes = [y - 10, ...lines].flatMap((middle) =>
      [x + 5, x - 5 - width].map((left) => [left, middle - 6, left + width, middle + 6]),
    );
    const box = boxes.find(isFree);
    if (!box) return;
    taken.push(box);
    labels.push(filled(inscribed(text, box[0], box[1] + 6, "start", layer.color), { class: "halo" }, []));
  });
  return labels;
}

/** The tallest first, so that each lower area covers it and no seam shows. @type {(plot: Plot) => SVGElement[]} */
function paintStack(plot) {
  const { edges, tops } = plot.stack;
  const areas = tops.map(({ color, values }) => {
    const outline = values.map((value, at) => `V${tenth(plot.down(value))}H${tenth(plot.across(edges[at + 1]))}`);
    const base = tenth(plot.down(0));
    return svg("path", { d: `M${plot.sides[0]} ${base}${outline.join("")}V${base}Z`, fill: color });
  });
  return areas.reverse();
}

/** In the bands that have room, on the first line that is free. @type {(plot: Plot) => SVGElement[]} */
function nameBands(plot) {
  /** @type {{line: number, left: number, right: number, label: string}[]} */
  const names = [];
  for (const layer of plot.layers.filter(({ mark }) => mark === "bands" && !plot.rows)) {
    const room = textWidth(layer.label) + 6;
    let reached = 0;
    plot.each(layer, (at) => {
      const [left, , end] = boxOf(plot, layer, at);
      if (left < reached || end - left < room) return;
      const near = names.filter((other) => other.left < left + room && left < other.right);
      const line = [0, 1, 2, 3].find((free) => near.every((other) => other.line !== free));
      if (line !== undefined) names.push({ line, left, right: left + room, label: layer.label });
      reached = end;
    });
  }
  return names.map(({ line, left, label }) =>
    filled(inscribed(label, left + 3, TOP + 7 + 12 * line), { class: "halo" }, []),
  );
}

/** @type {Record<string, Painter>} */
const PAINTERS = {
  bands: paintRects,
  rects: paintRects,
  markers: paintMarkers,
  error_bars: paintErrorBars,
  steps: paintSteps,
  line: paintLine,
  points: paintSymbols,
  crosses: paintSymbols,
  stems: paintSymbols,
  labels: paintLabels,
};

/** The grid lies over the bands and under the rest. @type {(plot: Plot, grid: SVGElement) => SVGElement[]} */
function paint(plot, grid) {
  /** @type {(wanted: (mark: string) => boolean) => SVGElement[]} */
  const layers = (wanted) =>
    plot.layers.filter(({ mark }) => wanted(mark)).flatMap((layer) => PAINTERS[layer.mark]?.(plot, layer) ?? []);
  return [
    ...layers((mark) => mark === "bands"),
    grid,
    ...paintStack(plot),
    ...layers((mark) => mark === "rects"),
    ...layers((mark) => mark === "markers"),
    ...layers((mark) => !["bands", "rects", "markers"].includes(mark)),
    ...nameBands(plot),
  ];
}

/** A layer's sample, for a legend or a reading. @type {(layer: Layer) => SVGElement} */
function swatch(layer) {
  const shapes = { points: "M9 6h.01", stems: "M9 6h.01", crosses: "M6 3l6 6m0 -6l-6 6", markers: "M9 0v12" };
  const d = shapes[/** @type {keyof typeof shapes} */ (layer.mark)] ?? "M0 6h18";
  const isDot = d.endsWith(".01");
  const width = ["area", "rects", "bands"].includes(layer.mark) ? 10 : isDot ? 6.4 : 1.6;
  const shape = stroked(d, layer, width, isDot ? "round" : "butt");
  return svg("svg", { class: "swatch", viewBox: "0 0 18 12", "aria-hidden": "true" }, shape);
}
