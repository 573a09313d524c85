// What only the monitor's pages need.

const RELOAD_MS = 120_000;

/** Makes the links to the other periods lead to the plot that is being read. */
function keepPlace() {
  for (const link of document.querySelectorAll("a[data-period]")) {
    const page = link.getAttribute("href");
    link.addEventListener("click", () => {
      const isAtPlots = CHARTS[0]?.element.getBoundingClientRect().top < innerHeight / 2;
      const plot = CHARTS.find(({ element }) => element.getBoundingClientRect().bottom > innerHeight / 4);
      link.setAttribute("href", `${page}${isAtPlots && plot ? `#${plot.element.id}` : ""}`);
    });
  }
}

/** For a page of the present. A written one stays as it is when whatever writes it stops, so it says how old it is. */
function stayFresh() {
  const made = document.querySelector("meta[name=made]")?.getAttribute("content");
  if (!made) return;
  const age = Date.now() / 1000 - Number(made);
  if (age > 1.5 * DAY) {
    const warning = html("div", { class: "warning" }, `This page was written ${duration(age)} ago.`);
    document.querySelector("header")?.after(warning);
  }
  setInterval(() => location.reload(), RELOAD_MS);
}
