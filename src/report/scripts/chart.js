// A figure, drawn again at the page's real width and over whatever part of it is zoomed to.

const RIGHT_MARGIN = 12;
const PRINTED_WIDTH = 860;
const THINNED =
  "Thinned to fit the page: lines keep their peaks, areas their means, and values between them are rough.";

/** @type {Chart[]} */
const CHARTS = [];

class Chart {
  /** @param {HTMLElement} element @param {FigureData} data */
  constructor(element, data) {
    this.element = element;
    this.data = data;
    /** @type {Stretch} */
    this.whole = data.x.range ?? [0, 1];
    /** @type {Panel[]} */
    this.panels = data.panels.map((panel) => ({ ...panel, layers: panel.layers.map(unpackLayer) }));
    this.zoom = ["time", "calendar"].includes(data.x.kind) ? TIME : new Zoom(this.whole);
    this.zoom.whole = [Math.min(this.zoom.whole[0], this.whole[0]), Math.max(this.zoom.whole[1], this.whole[1])];
    this.zoom.followers.push(() => this.outdate());
    /** As last drawn. @type {{plot: Plot, picture: SVGElement}[]} */
    this.drawn = [];
    this.width = 0;
    this.isOutdated = true;
    this.body = html("div");
    this.reset = button("Show all", () => this.zoom.show(null));
    this.cursor = html("div", { class: "cursor", hidden: "" });
    this.reading = html("div", { class: "reading", role: "status" });
    const remarks = [data.subtitle, data.is_thinned ? THINNED : ""].filter(Boolean);
    const caption = html("figcaption", {}, html("strong", {}, data.title), " ", this.reset);
    caption.append(...remarks.map((text) => html("div", { class: "quiet" }, text)));
    filled(element, { class: "chart", tabindex: 0 }, []).replaceChildren(caption, this.body, this.cursor, this.reading);
  }

  shown() {
    return this.zoom.shown ?? this.whole;
  }

  outdate() {
    this.isOutdated = true;
    this.reading.replaceChildren();
    this.cursor.hidden = true;
    drawSoon();
  }

  /** @param {number} width */
  draw(width = this.element.clientWidth) {
    [this.width, this.isOutdated] = [width, false];
    this.reset.hidden = this.zoom === TIME || !this.zoom.shown;
    const names = this.panels.flatMap(({ y }) => y.names.slice(-200)).map(textWidth);
    const left = clamp(Math.max(0, ...names) + 28, width < 500 ? 58 : 76, width * 0.3);
    const plots = this.panels.map((panel) => new Plot(panel, this.shown(), [left, width - RIGHT_MARGIN]));
    const x = ticksOf(this.data.x, this.shown(), Math.max((width - left) / 90, this.zoom === TIME ? 2 : 4));
    this.drawn = plots.map((plot) => ({ plot, picture: this.picture(plot, x, plot === plots.at(-1)) }));
    /** @type {Set<string>} */
    const explained = new Set();
    const parts = this.drawn.flatMap(({ plot, picture }) => {
      const fresh = plot.layers.filter(({ label, color }) => {
        return label && explained.size < explained.add(label + color).size;
      });
      const entries = fresh.map((layer) => html("li", {}, swatch(layer), layer.label));
      return [html("ul", { class: "legend", style: `margin-left: ${width < 500 ? 0 : left}px` }, ...entries), picture];
    });
    this.body.replaceChildren(...parts);
  }

  /** @param {Plot} plot @param {Ticks} x @param {boolean} isLast */
  picture(plot, x, isLast) {
    const [[left, right], bottom, y] = [plot.sides, TOP + plot.height, plot.ticks()];
    const ticks = plot.hasData ? y.ticks.map(([value, text]) => ({ at: tenth(plot.down(value)), text })) : [];
    const grid = plot.rows ? "" : ticks.map(({ at }) => `M${left} ${at}H${right}`).join("");
    const notches = x.ticks.map(([value]) => `M${tenth(plot.across(value))} ${bottom}v4`).join("");
    const upright = inscribed(fitted(y.label, plot.height + 12), 0, 0, "middle");
    upright.setAttribute("transform", `translate(6 ${TOP + plot.height / 2}) rotate(-90)`);
    const parts = [
      ...paint(plot, stroked(grid, { color: "#e0e0e0" }, 0.7)),
      stroked(`M${left} ${TOP}V${bottom}H${right}${notches}`, { color: "#8c8c8c" }, 0.8),
      ...ticks.map(({ at, text }) =>
        inscribed(plot.rows ? fitted(text, left - 20) : short(text, left - 18), left - 5, at, "end"),
      ),
      upright,
    ];
    if (!plot.hasData) parts.push(inscribed(plot.panel.when_empty, (left + right) / 2, bottom / 2, "middle"));
    if (isLast) {
      let reached = 0;
      for (const [value, whole] of x.ticks) {
        const text = fitted(whole, 120);
        const half = textWidth(text) / 2;
        const middle = Math.min(plot.across(value), this.width - half);
        if (middle - half < reached + 6) continue;
        parts.push(inscribed(text, middle, bottom + 13, "middle"));
        reached = middle + half;
      }
      parts.push(inscribed(x.label, (left + right) / 2, bottom + 30, "middle"));
    }
    const viewBox = `0 0 ${this.width} ${bottom + (isLast ? 40 : 8)}`;
    const picture = svg("svg", { class: "plot", viewBox, role: "img", "aria-label": `${y.label} against ${x.label}` });
    return filled(picture, {}, parts);
  }

  /** Where a pointer is: its x, and the plot under it with its place in that plot's pixels. @param {MouseEvent} event */
  locate({ clientX, clientY }) {
    const under = this.drawn.find(({ picture }) => clientY <= picture.getBoundingClientRect().bottom);
    const { plot, picture } = under ?? this.drawn[this.drawn.length - 1];
    const box = picture.getBoundingClientRect();
    const share = (clientX - box.left - plot.sides[0]) / (plot.sides[1] - plot.sides[0]);
    return { share: clamp(share, 0, 1), plot, y: clientY - box.top };
  }

  /** @param {number} share Of the way across. */
  valueAt(share) {
    const [from, to] = this.shown();
    return from + (to - from) * share;
  }
}

/** A tick in thousands or millions, if it is wider than the room. @type {(tick: string, room: number) => string} */
function short(tick, room) {
  return textWidth(tick) <= room ? tick : tick.replace(/,000,000$/, "M").replace(/,000$/, "k");
}

let nextFrame = 0;
let settling = 0;

/** @param {number} [width] */
function drawOutdated(width) {
  for (const chart of CHARTS.filter((chart) => chart.isOutdated)) chart.draw(width);
}

/** Those in sight at once, and the others when the reader pauses. */
function drawSoon() {
  cancelAnimationFrame(nextFrame);
  clearTimeout(settling);
  nextFrame = requestAnimationFrame(() => {
    const inSight = CHARTS.filter(({ element, isOutdated }) => {
      const box = element.getBoundingClientRect();
      return isOutdated && box.bottom > 0 && box.top < innerHeight;
    });
    for (const chart of inSight) chart.draw();
  });
  settling = setTimeout(() => drawOutdated(), 150);
}

function followPageWidth() {
  const outdateOthers = (/** @type {(chart: Chart) => number} */ width) => {
    for (const chart of CHARTS.filter((chart) => chart.width !== width(chart))) chart.outdate();
  };
  const fit = () => outdateOthers((chart) => chart.element.clientWidth);
  addEventListener("resize", fit);
  addEventListener("afterprint", fit);
  addEventListener("beforeprint", () => {
    outdateOthers(() => PRINTED_WIDTH);
    drawOutdated(PRINTED_WIDTH);
  });
}
