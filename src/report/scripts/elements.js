// Makes elements. Text enters the page only through these, so it never becomes markup.

/** @typedef {Record<string, string | number>} Attributes */

/** @type {<E extends Element>(element: E, attributes: Attributes, children: (Node | string)[]) => E} */
function filled(element, attributes, children) {
  for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, String(value));
  element.append(...children);
  return element;
}

/** @type {<Tag extends keyof HTMLElementTagNameMap>(tag: Tag, attributes?: Attributes, ...children: (Node | string)[]) => HTMLElementTagNameMap[Tag]} */
function html(tag, attributes = {}, ...children) {
  return filled(document.createElement(tag), attributes, children);
}

/** For the dark theme: the same hue, with its shares of white and black swapped. @type {(hex: string) => string} */
function darkTwin(hex) {
  const channels = [1, 3, 5].map((place) => Number.parseInt(hex.slice(place, place + 2), 16));
  const shift = 255 - Math.max(...channels) - Math.min(...channels);
  return `rgb(${channels.map((channel) => 12 + 0.92 * (channel + shift)).join(" ")})`;
}

/** @type {(tag: string, attributes: Attributes, ...children: (Node | string)[]) => SVGElement} */
function svg(tag, attributes, ...children) {
  const element = filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
  for (const paint of ["fill", "stroke"]) {
    const color = String(attributes[paint]);
    if (color.startsWith("#")) element.style.setProperty(paint, `light-dark(${color}, ${darkTwin(color)})`);
  }
  return element;
}

/** @type {(text: string, action: () => void, attributes?: Attributes) => HTMLButtonElement} */
function button(text, action, attributes = {}) {
  const element = html("button", { type: "button", ...attributes }, text);
  element.addEventListener("click", action);
  return element;
}

const RULER = html("canvas").getContext("2d");

/** In a graph's small type. @type {(text: string) => number} */
function textWidth(text) {
  if (!RULER) return 7 * text.length;
  RULER.font = "11px system-ui, sans-serif";
  return RULER.measureText(text).width;
}

/** Cut short with an ellipsis if it is wider than the room. @type {(text: string, room: number) => string} */
function fitted(text, room) {
  const [letters, width] = [[...text], textWidth(text)];
  return width <= room ? text : `${letters.slice(0, Math.max(1, (letters.length * room) / width - 1)).join("")}…`;
}
