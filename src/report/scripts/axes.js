// The ticks of an axis, over whatever part of it shows.

/** @typedef {{label: string, ticks: [number, string][]}} Ticks */

const CLOCK_STEPS = [1, 5, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200];

/** The least of 1, 2, 5, 10, … that is at least this. @type {(rough: number) => number} */
function roundStep(rough) {
  const power = 10 ** Math.floor(Math.log10(rough));
  return ([1, 2, 5].find((digit) => digit * power >= rough) ?? 10) * power;
}

/** @type {(rough: number) => number} */
function clockStep(rough) {
  if (rough <= 0.5) return roundStep(rough);
  return CLOCK_STEPS.find((step) => step >= rough) ?? Math.max(1, roundStep(rough / DAY)) * DAY;
}

/** @type {(step: number, low: number, high: number) => number[]} */
function multiples(step, low, high) {
  const first = Math.ceil(low / step - 1e-9);
  const length = clamp(Math.floor(high / step + 1e-9) - first + 1, 0, 1000);
  return Array.from({ length }, (_, index) => (first + index) * step + 0);
}

/** @type {(axis: Axis, shown: Stretch, most: number) => [number, string][]} */
function calendarTicks(axis, [low, high], most) {
  /** @type {(wall: number) => number} */
  const instant = (wall) => wall - offsetAt(axis, wall - offsetAt(axis, wall));
  if (high - low > 100 * DAY) {
    const [start, count] = [wallClock(axis, low), (high - low) / (30 * DAY)];
    return multiples(Math.ceil(count / (1.6 * most)), start.getUTCMonth() + 1, start.getUTCMonth() + count + 1).map(
      (month, place) => {
        const date = new Date(Date.UTC(start.getUTCFullYear(), month));
        const year = place === 0 || month % 12 === 0 ? ` ${date.getUTCFullYear()}` : "";
        return [instant(date.getTime() / 1000), MONTHS[month % 12] + year];
      },
    );
  }
  const step = Math.max(1, clockStep((high - low) / most));
  let lastDay = "";
  return multiples(step, low + offsetAt(axis, low), high + offsetAt(axis, high)).map((wall) => {
    const date = new Date(wall * 1000);
    const day = `${MONTHS[date.getUTCMonth()]} ${date.getUTCDate()}`;
    const time = date.toISOString().slice(11, step < 60 ? 19 : 16);
    const text = step >= DAY ? day : day === lastDay ? time : `${day} ${time}`;
    lastDay = day;
    return [instant(wall), text];
  });
}

/** The name and size of the unit in which to tick values up to this. @type {(axis: Axis, largest: number) => [string, number]} */
function unitOf(axis, largest) {
  if (axis.kind === "percent") return ["%", 0.01];
  if (axis.kind !== "seconds") return ["", 1];
  return largest < 0.5 ? ["ms", 0.001] : largest < 1e4 ? ["s", 1] : largest < 4e5 ? ["h", 3600] : ["days", DAY];
}

/** There is room for about `most` ticks. @type {(axis: Axis, shown: Stretch, most: number) => Ticks} */
function ticksOf(axis, [low, high], most) {
  const rough = (high - low) / Math.max(2, most);
  /** @type {(ticks: [number, string][], unit?: string) => Ticks} */
  const labelled = (ticks, unit) => ({
    label: unit ? `${axis.label} (${unit})` : axis.label,
    ticks: ticks.filter(([at]) => at >= low - rough * 1e-6 && at <= high + rough * 1e-6),
  });
  switch (axis.kind) {
    case "calendar":
      return labelled(calendarTicks(axis, [low, high], Math.max(2, most)));
    case "time":
      return labelled(multiples(clockStep(rough), low, high).map((at) => [at, clockTime(at, 6)]));
    case "log_seconds":
      return labelled(
        [0, 1, 10, 60, 600, 3600, 21600, DAY, 7 * DAY, 30 * DAY].map((mark) => [Math.log1p(mark), clockTime(mark)]),
        "logarithmic",
      );
    case "categories":
      return labelled(multiples(Math.ceil(rough), low, high).map((at) => [at, axis.names[at] ?? ""]));
    default: {
      const [unit, size] = unitOf(axis, Math.max(-low, high));
      const step = Math.max(roundStep(rough / size), axis.kind === "count" ? 1 : 0);
      const decimals = clamp(Math.ceil(-Math.log10(step) - 1e-9), 0, 20);
      return labelled(
        multiples(step, low / size, high / size).map((value) => [value * size, grouped(value, decimals)]),
        unit,
      );
    }
  }
}

/** The ends of a y axis whose data spans this. @type {(axis: Axis, extent: Stretch) => Stretch} */
function endsFor(axis, [least, greatest]) {
  if (axis.range) return axis.range;
  let [low, high] =
    axis.from_zero || least > greatest ? [Math.min(least, 0), Math.max(greatest, 0)] : [least, greatest];
  if (high - low <= Math.abs(high) * 1e-12) [low, high] = [low ? low - 1 : 0, high + 1];
  return [low ? low - (high - low) * 0.06 : 0, high + (high - low) * 0.08];
}
