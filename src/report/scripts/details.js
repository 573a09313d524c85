// A job with its attempts, or a worker with its life, in a dialog.

const MOST_RELATED = 200;
const DIALOG = html("dialog", { "aria-labelledby": "details" });

/** The rows of another listing that name this job or worker. @type {(id: string, kind: string, key: number) => HTMLElement[]} */
function related(id, kind, key) {
  const listing = LISTINGS.get(id);
  const own = listing?.columnOf(kind);
  const rows = listing?.rows.filter((row) => own?.values[row] === key) ?? [];
  if (!listing || !rows.length) return [];
  const [from, to] = TIME.shown ?? TIME.whole;
  const inSight = rows.filter(
    (row) => listing.starts[row] <= to && listing.starts[row] + (listing.lengths[row] || 0) >= from,
  );
  const kept = (rows.length > MOST_RELATED ? inSight : rows).sort((a, b) => listing.starts[a] - listing.starts[b]);
  const shown = kept.slice(0, MOST_RELATED);
  const columns = listing.columns.filter((column) => column !== own && shown.some((row) => listing.text(column, row)));
  const header = html("thead", {}, html("tr", {}, ...columns.map(({ name }) => html("th", { scope: "col" }, name))));
  const table = html("table", { class: "wide" }, header, html("tbody", {}, ...listing.body(shown, columns)));
  const part = shown.length < rows.length ? ", from the time that the graphs show" : "";
  return [html("h3", {}, counted(shown.length, listing.noun) + part), table];
}

/** `id` is that of the listing of jobs or of workers. @type {(id: string, key: number) => void} */
function openDetails(id, key) {
  const listing = LISTINGS.get(id);
  const row = listing?.rowOf(key);
  if (!listing || row === undefined) return;
  const [first, ...columns] = listing.columns;
  const facts = columns
    .filter((column) => listing.text(column, row))
    .map((column) => html("div", {}, html("dt", {}, column.name), html("dd", {}, listing.content(column, row))));
  const dismiss = button("Close", () => DIALOG.close());
  DIALOG.replaceChildren(
    dismiss,
    html("h2", { id: "details" }, `${first.name} ${listing.nameOf(key)}`),
    html("dl", { class: "facts" }, ...facts),
    ...related("faults", first.kind, key),
    ...related("attempts", first.kind, key),
  );
  stopReading();
  if (!DIALOG.open) DIALOG.showModal();
  dismiss.focus();
}

/** Makes the links to moments, jobs and workers lead there. @param {number} context The least that a jump shows. */
function followLinks(context) {
  document.body.append(DIALOG);
  document.addEventListener("click", (event) => {
    const link = event.target instanceof Element ? event.target.closest("a") : null;
    const { from, to, job, worker } = link?.dataset ?? {};
    if (from && to) {
      DIALOG.close();
      jumpTo([Number(from), Number(to)], context);
    } else if (job || worker) openDetails(job ? "jobs" : "workers", Number(job ?? worker));
    else return;
    event.preventDefault();
  });
}
