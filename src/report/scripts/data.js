// What the page holds for its script. chart/encode/page.rs and run_page/listing.rs write these types.

/**
 * @typedef {[number, number]} Stretch
 * @typedef {{scale: number, text: string}} Packed
 * @typedef {{label: string, kind: string, range: Stretch | null, from_zero: boolean, names: string[],
 *   offsets: Stretch[]}} Axis
 * @typedef {{label: string, color: string, mark: string, dashed: boolean, shown: string, numbers: Packed[],
 *   texts: string[], jobs: Packed, workers: Packed}} LayerData
 * @typedef {Omit<LayerData, "numbers" | "jobs" | "workers">
 *   & Record<"x" | "y" | "x2" | "y2" | "jobs" | "workers", number[]>} Layer
 * @typedef {{y: Axis, height: number, when_empty: string, layers: LayerData[], whole: Stretch[] | null}} PanelData
 * @typedef {Omit<PanelData, "layers"> & {layers: Layer[]}} Panel
 * @typedef {{title: string, subtitle: string, x: Axis, panels: PanelData[], is_thinned: boolean}} FigureData
 * @typedef {{name: string, kind: string, values: Packed, words: string[]}} ColumnData
 * @typedef {{id: string, noun: string, total: number, columns: ColumnData[], weights: Packed}} ListingData
 * @typedef {{context: number, listings: ListingData[]}} RunData
 */

const DIGITS = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
const DIGIT_VALUES = Array.from({ length: 128 }, (_, code) => DIGITS.indexOf(String.fromCharCode(code)));

/** Reads what chart/packing.rs writes. @type {(packed: Packed) => number[]} */
function unpack({ scale, text }) {
  const values = [];
  let [whole, change, weight] = [0, 0, 1];
  for (let place = 0; place < text.length; place++) {
    const digit = DIGIT_VALUES[text.charCodeAt(place)];
    if (digit < 0) {
      values.push(text[place] === "?" ? NaN : text[place] === ">" ? Infinity : -Infinity);
      continue;
    }
    change += (digit % 32) * weight;
    weight *= 32;
    if (digit < 32) {
      whole += change % 2 ? (1 - change) / 2 : change / 2;
      values.push(whole / scale);
      change = 0;
      weight = 1;
    }
  }
  return values;
}

/** @type {(data: LayerData) => Layer} */
function unpackLayer({ numbers, jobs, workers, ...rest }) {
  const [x, y, x2 = x, y2 = y] = numbers.map(unpack);
  return { ...rest, x, y, x2, y2, jobs: unpack(jobs), workers: unpack(workers) };
}

/** @type {(holder: Element | null) => any} */
function dataIn(holder) {
  return JSON.parse(holder?.querySelector("script")?.textContent ?? "null");
}

/** How many of the ascending values are at most this. @type {(values: number[], most: number) => number} */
function countUpTo(values, most) {
  let [low, high] = [0, values.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (values[middle] <= most) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** @type {(value: number, low: number, high: number) => number} */
function clamp(value, low, high) {
  return Math.max(low, Math.min(value, high));
}
