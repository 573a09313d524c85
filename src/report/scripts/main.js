// Brings a page to life. Until this has run, and without it, the page has its pictures and first rows.

function start() {
  /** @type {RunData | null} */
  const run = dataIn(document.getElementById("run"));
  for (const data of run?.listings ?? []) LISTINGS.set(data.id, new Listing(data));
  for (const element of document.querySelectorAll("figure")) {
    const data = dataIn(element);
    if (data) CHARTS.push(new Chart(element, data));
  }
  const first = CHARTS.find((chart) => chart.zoom === TIME);
  const before = first?.element.previousElementSibling;
  const help = html("details", { class: "gestures quiet" }, html("summary", {}, "Drag across a graph to zoom"));
  if (first)
    (before?.tagName === "H3" ? before : first.element).before(
      filled(help, {}, [GESTURES.join(" ")]),
      zoomTools(first),
    );
  showAddressedTime();
  drawOutdated();
  for (const chart of CHARTS) {
    followPointer(chart);
    followKeys(chart);
  }
  for (const [id, listing] of LISTINGS) {
    const holder = document.querySelector(`[data-listing=${id}]`);
    if (holder) showListing(holder, listing);
  }
  followLinks(run?.context ?? (TIME.whole[1] - TIME.whole[0]) / 10);
  followPageWidth();
  addEventListener("popstate", showAddressedTime);
  keepPlace();
  stayFresh();
  // The graphs have other heights now. After a reload the browser keeps the place itself.
  const [visit] = performance.getEntriesByType("navigation");
  if (visit instanceof PerformanceNavigationTiming && visit.type === "navigate") {
    (TIME.shown ? first?.element : document.getElementById(location.hash.slice(1)))?.scrollIntoView();
  }
}

start();
