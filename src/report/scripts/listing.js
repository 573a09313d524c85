// The report's long tables: sorted, searched, and narrowed to the time that the graphs show.

/** @typedef {Omit<ColumnData, "values"> & {values: number[]}} Column */

const FIRST_ROWS = 20;
const MORE_ROWS = 200;

/** By id. @type {Map<string, Listing>} */
const LISTINGS = new Map();

class Listing {
  /** @param {ListingData} data */
  constructor({ noun, total, columns, weights }) {
    this.noun = noun;
    this.total = total;
    /** @type {Column[]} */
    this.columns = columns.map((column) => ({ ...column, values: unpack(column.values) }));
    const heaviness = unpack(weights);
    this.rows = [...(this.columns[0]?.values.keys() ?? [])];
    if (heaviness.length) this.rows.sort((a, b) => heaviness[b] - heaviness[a]);
    this.starts = this.columnOf("moment")?.values ?? [];
    this.lengths = this.columnOf("lasting")?.values ?? [];
  }

  /** @param {string} kind */
  columnOf(kind) {
    return this.columns.find((column) => column.kind === kind);
  }

  /** In a listing of jobs or workers, whose first column has their keys in order. @param {number} key */
  rowOf(key) {
    const keys = this.columns[0]?.values ?? [];
    const row = countUpTo(keys, key) - 1;
    return row >= 0 && keys[row] === key ? row : undefined;
  }

  /** @param {number} key @returns {string | undefined} */
  nameOf(key) {
    return this.columns[0]?.words[this.rowOf(key) ?? -1];
  }

  /** @param {Column} column @param {number} row */
  text({ kind, values, words }, row) {
    const value = values[row];
    if (Number.isNaN(value)) return "";
    if (kind === "job" || kind === "worker") return LISTINGS.get(`${kind}s`)?.nameOf(value) ?? "";
    if (kind === "words") return words[value];
    return kind === "moment" ? clockTime(value) : kind === "count" ? figureOf(value) : duration(value);
  }

  /** Its text, as a link if it leads to a moment, a job or a worker. @param {Column} column @param {number} row */
  content(column, row) {
    const [text, value] = [this.text(column, row), column.values[row]];
    if (!text || !["moment", "job", "worker"].includes(column.kind)) return text;
    const stretch = { "data-from": value, "data-to": value + (this.lengths[row] || 0) };
    return html(
      "a",
      { href: "#graphs", ...(column.kind === "moment" ? stretch : { [`data-${column.kind}`]: value }) },
      text,
    );
  }

  /** @param {number[]} rows @param {Column[]} columns */
  body(rows, columns = this.columns) {
    /** @type {(column: Column, row: number) => HTMLElement} */
    const cell = (column, row) => {
      const isLong = /\S{17}/.test(this.text(column, row));
      return html("td", { "data-name": column.name, class: isLong ? "long" : "" }, this.content(column, row));
    };
    return rows.map((row) => html("tr", {}, ...columns.map((column) => cell(column, row))));
  }

  /** The rows that have this in a name or a word, and first those that are named so. @param {string} wanted */
  search(wanted) {
    const columns = this.columns.filter(({ kind }) => ["job", "worker", "words"].includes(kind));
    /** @type {(column: Column, row: number) => string} */
    const text = (column, row) => this.text(column, row).toLowerCase();
    const found = this.rows.filter((row) => columns.some((column) => text(column, row).includes(wanted)));
    const isNamed = (/** @type {number} */ row) => text(columns[0], row) === wanted;
    return [...found.filter(isNamed), ...found.filter((row) => !isNamed(row))];
  }

  /** @param {Stretch} time */
  during([from, to]) {
    return this.rows.filter((row) => this.starts[row] <= to && this.starts[row] + (this.lengths[row] || 0) >= from);
  }

  /** Empty cells come last either way. @param {number[]} rows @param {Column} column @param {number} direction */
  sorted(rows, { kind, values, words }, direction) {
    let ranks = values;
    if (kind === "words") {
      const order = [...words.keys()].sort((a, b) => words[a].localeCompare(words[b]));
      const places = new Map(order.map((word, place) => [word, place]));
      ranks = values.map((word) => places.get(word) ?? NaN);
    }
    const known = rows.filter((row) => !Number.isNaN(ranks[row])).sort((a, b) => direction * (ranks[a] - ranks[b]));
    return [...known, ...rows.filter((row) => Number.isNaN(ranks[row]))];
  }
}

/** Puts the whole listing in the place of its first rows. @type {(holder: Element, listing: Listing) => void} */
function showListing(holder, listing) {
  /** @type {{column: Column, direction: number} | null} */
  let order = null;
  let most = FIRST_ROWS;
  const label = `Search the ${listing.noun}s`;
  const search = html("input", { type: "search", placeholder: label, "aria-label": label });
  const [count, body] = [html("span", { class: "quiet", role: "status" }), html("tbody")];
  const more = button("Show more", () => update(most + MORE_ROWS));
  const headings = listing.columns.map((column) => {
    const sort = () => {
      const first = ["count", "length", "lasting"].includes(column.kind) ? -1 : 1;
      order = { column, direction: order?.column === column ? -order.direction : first };
      update();
    };
    return html("th", { scope: "col" }, button(column.name, sort));
  });
  const update = (wanted = FIRST_ROWS) => {
    most = wanted;
    const sought = search.value.trim().toLowerCase();
    const found = sought ? listing.search(sought) : TIME.shown ? listing.during(TIME.shown) : listing.rows;
    const rows = order ? listing.sorted(found, order.column, order.direction) : found;
    body.replaceChildren(...listing.body(rows.slice(0, most)));
    more.hidden = rows.length <= most;
    const which = sought ? " found" : TIME.shown ? " in the time that the graphs show" : "";
    const held = listing.rows.length;
    const cut = ` The page holds ${grouped(held)} of ${grouped(listing.total)}; report --from and --to give a stretch whole.`;
    const part = rows.length > most ? `The first ${most} of ` : "";
    count.textContent = `${part}${counted(rows.length, listing.noun)}${which}.${held < listing.total ? cut : ""}`;
    headings.forEach((heading, place) => {
      const direction = order?.column === listing.columns[place] ? order.direction : 0;
      heading.setAttribute("aria-sort", direction > 0 ? "ascending" : direction < 0 ? "descending" : "none");
    });
  };
  let waiting = 0;
  TIME.followers.push(() => {
    clearTimeout(waiting);
    waiting = setTimeout(() => update(), 100);
  });
  search.addEventListener("input", () => update());
  const table = html("table", { class: "wide sortable" }, html("thead", {}, html("tr", {}, ...headings)), body);
  holder.replaceChildren(html("p", {}, search, " ", count), html("div", { class: "scrolls" }, table), more);
  update();
}
