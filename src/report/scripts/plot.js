// One panel over the part of x that shows: which layers it has there, and where their data lies in pixels.

/** A rectangle is widened to this, so that it shows. */
const THINNEST = 0.8;
const TOP = 6;
const MOST_RECTS = 20000;
const TALLEST_ROW = 44;

/** @type {(layer: Layer) => boolean} */
const isBackdrop = (layer) => layer.mark === "bands" || layer.mark === "markers";
/** @type {(layer: Layer) => boolean} */
const isStepped = (layer) => layer.mark === "steps" || layer.mark === "area";
/** @type {(layer: Layer) => boolean} */
const isSymbol = (layer) => ["points", "crosses", "stems"].includes(layer.mark);

class Plot {
  /** @param {Panel} panel @param {Stretch} shown @param {Stretch} sides The frame's left and right, in pixels. */
  constructor(panel, shown, sides) {
    this.panel = panel;
    this.shown = shown;
    this.sides = sides;
    const hidden = this.isCrowded() ? "unless_crowded" : "when_crowded";
    this.layers = panel.layers.filter((layer) => layer.shown !== hidden);
    this.hasData = this.layers.some((layer) => !isBackdrop(layer));
    this.height = this.hasData ? panel.height : Math.min(panel.height, 110);
    this.stack = this.stackAreas();
    /** Of an axis of names, the places of those that have anything to show. @type {Map<number, number> | null} */
    this.rows = panel.y.kind === "categories" ? this.findRows() : null;
    /** @type {Stretch} */
    this.ends = this.rows ? [Math.max(this.rows.size, 1) - 0.5, -0.5] : endsFor(panel.y, this.extent());
    if (this.rows) this.height = clamp(this.rows.size * TALLEST_ROW, 70, this.height);
  }

  /** @param {number} x */
  across(x) {
    const [[low, high], [left, right]] = [this.shown, this.sides];
    return left + clamp((x - low) / (high - low), 0, 1) * (right - left);
  }

  /** @param {number} y */
  down(y) {
    const value = this.rows ? (this.rows.get(Math.round(y)) ?? 0) + y - Math.round(y) : y;
    return TOP + this.height * (1 - clamp((value - this.ends[0]) / (this.ends[1] - this.ends[0]), 0, 1));
  }

  /** Calls `visit` with the place of each of the layer's items that shows. @param {Layer} layer @param {(place: number) => void} visit */
  each(layer, visit) {
    const [{ x, x2 }, [low, high]] = [layer, this.shown];
    if (isStepped(layer)) {
      const [begun, end] = [countUpTo(x, low), countUpTo(x, high)];
      // A step on the left edge rises from the one before.
      for (let place = Math.max(begun - (x[begun - 1] === low ? 2 : 1), 0); place < end; place++) visit(place);
    } else {
      for (let place = 0; place < x.length; place++) if (x2[place] >= low && x[place] <= high) visit(place);
    }
  }

  /** The rule of `is_crowded` in chart/marks.rs, but a browser can draw more. */
  isCrowded() {
    const { whole, layers } = this.panel;
    if (whole && !whole.some(([from, to]) => from <= this.shown[0] && this.shown[1] <= to)) return true;
    if (!layers.some((layer) => layer.shown === "when_crowded" && layer.mark === "area")) return false;
    let [count, area, added] = [0, 0, 0];
    for (const layer of layers.filter((layer) => layer.shown === "unless_crowded")) {
      this.each(layer, (at) => {
        const width = this.across(layer.x2[at]) - this.across(layer.x[at]);
        count++;
        area += width * (layer.y2[at] - layer.y[at]);
        added += Math.max(THINNEST - width, 0) * (layer.y2[at] - layer.y[at]);
      });
    }
    return count > MOST_RECTS || (count > 100 && added > 0.02 * area);
  }

  /** The areas on common edges: their own if those are few, and else each pixel's, between which they are averaged. */
  stackAreas() {
    const [areas, [low, high]] = [this.layers.filter((layer) => layer.mark === "area"), this.shown];
    const pixels = Math.round(this.sides[1] - this.sides[0]);
    const inner = areas.flatMap(({ x }) => x.slice(countUpTo(x, low), countUpTo(x, high)).slice(0, 2 * pixels + 1));
    const edges =
      inner.length > 2 * pixels
        ? Array.from({ length: pixels + 1 }, (_, edge) => low + ((high - low) * edge) / pixels)
        : [...new Set([low, high, ...inner])].sort((a, b) => a - b);
    let below = edges.slice(1).map(() => 0);
    const tops = areas.map(({ x, y, color }) => {
      let next = countUpTo(x, low);
      below = below.map((base, at) => {
        let [reached, total] = [edges[at], 0];
        for (; x[next] < edges[at + 1]; reached = Math.max(reached, x[next++])) {
          total += (y[next - 1] || 0) * Math.max(x[next] - reached, 0);
        }
        return base + (total + (y[next - 1] || 0) * (edges[at + 1] - reached)) / (edges[at + 1] - edges[at]);
      });
      return { color, values: below };
    });
    return { edges, tops };
  }

  /** @returns {Stretch} */
  extent() {
    let [least, greatest] = [Infinity, -Infinity];
    /** @param {number} value */
    const include = (value) => {
      if (!Number.isFinite(value)) return;
      least = Math.min(least, value);
      greatest = Math.max(greatest, value);
    };
    const { edges, tops } = this.stack;
    // Each area's times are rounded apart, so two may overlap by a sliver that nobody sees.
    const isSeen = (/** @type {number} */ at) => this.across(edges[at + 1]) - this.across(edges[at]) > 0.01;
    tops
      .at(-1)
      ?.values.filter((_, at) => isSeen(at))
      .forEach(include);
    for (const layer of this.layers.filter((layer) => layer.mark !== "area")) {
      this.each(layer, (at) => {
        include(layer.y[at]);
        include(layer.y2[at]);
      });
    }
    return [least, greatest];
  }

  findRows() {
    // At each row, how many more shapes begin than end.
    const changes = new Int32Array(this.panel.y.names.length + 2);
    for (const layer of this.layers.filter((layer) => !isBackdrop(layer))) {
      this.each(layer, (at) => {
        changes[Math.round(layer.y[at])]++;
        changes[Math.round(layer.y2[at]) + 1]--;
      });
    }
    /** @type {Map<number, number>} */
    const rows = new Map();
    let open = 0;
    changes.forEach((change, row) => {
      open += change;
      if (open > 0) rows.set(row, rows.size);
    });
    return rows;
  }

  /** @returns {Ticks} */
  ticks() {
    const { y } = this.panel;
    if (!this.rows) return ticksOf(y, this.ends, this.height / 28);
    const stride = Math.ceil((this.rows.size * 13) / this.height);
    const rows = [...this.rows.keys()].filter((_, place) => place % stride === 0);
    return { label: y.label, ticks: rows.map((row) => [row, y.names[row] ?? ""]) };
  }
}
