// Numbers and times as the rest of the page writes them.

const DAY = 86400;
const MONTHS = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split(" ");

/** 1,000,000, but 5000. @type {(value: number, decimals?: number) => string} */
function grouped(value, decimals = 0) {
  const [whole, ...fraction] = Math.abs(value).toFixed(decimals).split(".");
  const digits = whole.length > 4 ? whole.replace(/\B(?=(\d{3})+$)/g, ",") : whole;
  return (value < 0 ? "−" : "") + [digits, ...fraction].join(".");
}

/** With at least so many significant digits, and no trailing zeros. @type {(value: number, digits?: number) => string} */
function figureOf(value, digits = 3) {
  const decimals = value ? clamp(digits - 1 - Math.floor(Math.log10(Math.abs(value))), 0, 9) : 0;
  return decimals ? grouped(value, decimals).replace(/\.?0+$/, "") : grouped(value);
}

/** "1h47m3s". @type {(seconds: number, decimals?: number) => string} */
function clockTime(seconds, decimals = Math.abs(seconds) < 60 ? 2 : 0) {
  const whole = Number(Math.abs(seconds).toFixed(decimals));
  const counts = [whole / DAY, (whole % DAY) / 3600, (whole % 3600) / 60].map(Math.floor);
  const parts = [...counts, Number((whole % 60).toFixed(decimals))].map((count, at) =>
    count ? count + "dhms"[at] : "",
  );
  return (seconds < 0 && whole ? "-" : "") + (parts.join("") || "0s");
}

/** "12.5 s", "49m8s" or "2h30m". @type {(seconds: number) => string} */
function duration(seconds) {
  return seconds < 600 ? `${figureOf(seconds)} s` : clockTime(seconds < 3600 ? seconds : Math.round(seconds / 60) * 60);
}

/** @type {(count: number, noun: string) => string} */
function counted(count, noun) {
  return `${grouped(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** How far the axis's zone is ahead of UTC then. @type {(axis: Axis, at: number) => number} */
function offsetAt({ offsets }, at) {
  return (offsets.findLast(([from]) => from <= at) ?? offsets[0])[1];
}

/** A date whose UTC fields are those of the axis's zone. @type {(axis: Axis, at: number) => Date} */
function wallClock(axis, at) {
  return new Date((at + offsetAt(axis, at)) * 1000);
}

/** A value of this axis, in full. `span` is how much of the axis shows. @type {(axis: Axis, value: number, span?: number) => string} */
function valueText(axis, value, span = Infinity) {
  switch (axis.kind) {
    case "time":
      return clockTime(value, span < 10 ? 3 : span < 300 ? 1 : 0);
    case "calendar":
      return wallClock(axis, value)
        .toISOString()
        .slice(0, span > 2 * DAY ? 16 : 19)
        .replace("T", " ");
    case "seconds":
      return value >= 600 ? clockTime(value) : `${figureOf(value, 6)} s`;
    case "log_seconds":
      return duration(Math.expm1(value));
    case "percent":
      return `${figureOf(value * 100)}%`;
    case "categories":
      return axis.names[Math.round(value)] ?? "";
    default:
      return figureOf(value, axis.kind === "count" ? 3 : 6);
  }
}
