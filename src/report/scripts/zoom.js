// The part of an x axis that shows. All graphs over time share one, which the page's address keeps.

class Zoom {
  /** @param {Stretch} whole */
  constructor(whole) {
    this.whole = whole;
    /** Null while all shows. @type {Stretch | null} */
    this.shown = null;
    /** @type {(() => void)[]} */
    this.followers = [];
  }

  /** Moved as needed to lie inside the whole. @param {Stretch | null} wanted */
  show(wanted) {
    const [low, high] = this.whole;
    this.shown = null;
    if (wanted && wanted[1] - wanted[0] < (high - low) * 0.999) {
      const span = Math.max(wanted[1] - wanted[0], (high - low) * 1e-7, Math.abs(high) * 1e-9);
      const from = clamp((wanted[0] + wanted[1] - span) / 2, low, high - span);
      this.shown = [from, from + span];
    }
    for (const follow of this.followers) follow();
  }

  /** The value at this share of the way across stays in its place. @param {Stretch} now @param {number} factor */
  scale([from, to], factor, share = 0.5) {
    const [pivot, span] = [from + (to - from) * share, (to - from) * factor];
    this.show([pivot - span * share, pivot + span * (1 - share)]);
  }

  /** @param {Stretch} now @param {number} share Of what shows. */
  pan([from, to], share) {
    this.show([from + (to - from) * share, to + (to - from) * share]);
  }
}

const TIME = new Zoom([Infinity, -Infinity]);

function timeAddress() {
  return TIME.shown ? `#t=${TIME.shown.map((end) => Number(end.toFixed(4)))}` : location.pathname + location.search;
}

function showAddressedTime() {
  const [from, to] = location.hash.replace("#t=", "").split(",").map(Number);
  if (from < to || TIME.shown) TIME.show(from < to ? [from, to] : null);
}

/** Zooms to a stretch with some of what surrounds it. Back returns. @type {(stretch: Stretch, context: number) => void} */
function jumpTo([from, to], context) {
  const reach = Math.max((to - from) * 1.5, context) / 2;
  history.pushState(null, "", location.href);
  TIME.show([(from + to) / 2 - reach, (from + to) / 2 + reach]);
  history.replaceState(null, "", timeAddress());
  const first = CHARTS.find((chart) => chart.zoom === TIME);
  first?.element.focus({ preventScroll: true });
  first?.element.scrollIntoView();
}

/** The buttons, and the time that shows. `first` is the chart that they stand above. @type {(first: Chart) => HTMLElement} */
function zoomTools(first) {
  const place = html("output");
  /** @type {(text: string, label: string, action: () => void) => HTMLElement} */
  const tool = (text, label, action) => button(text, action, { "aria-label": label, title: label });
  const tools = [
    tool("←", "Earlier", () => TIME.pan(first.shown(), -0.5)),
    tool("→", "Later", () => TIME.pan(first.shown(), 0.5)),
    tool("+", "Zoom in", () => TIME.scale(first.shown(), 0.5)),
    tool("−", "Zoom out", () => TIME.scale(first.shown(), 2)),
    tool("All", "Show all", () => TIME.show(null)),
  ];
  const update = () => {
    const [from, to] = first.shown();
    place.textContent = [from, to].map((end) => valueText(first.data.x, end, to - from)).join(" to ");
  };
  update();
  let waiting = 0;
  TIME.followers.push(update, () => {
    clearTimeout(waiting);
    const isStale = () => TIME.shown || location.hash.startsWith("#t=");
    waiting = setTimeout(() => isStale() && history.replaceState(null, "", timeAddress()), 200);
  });
  return html("div", { class: "tools", role: "group", "aria-label": "Zoom of the graphs over time" }, ...tools, place);
}
