// From a saved drawing to SVG elements.
import { shape } from "../svg";
import type { Drawing } from "../view";

const MOST_CHARACTERS = 4_000_000;
const ELEMENTS = new Set("svg g rect circle ellipse line path polyline text title".split(" "));
const ATTRIBUTES = new Set(
  `class color cx cy d data-height data-least data-spot data-width fill fill-opacity font-family
  font-size font-weight height opacity points r rx ry stroke stroke-dasharray stroke-linejoin
  stroke-opacity stroke-width text-anchor transform viewBox width x x1 x2 y y1 y2`.split(/\s+/),
);
// Numbers, names, colours and moves. With no other function, nothing can name an address.
const PLAIN = /^(?:[\w #.,+-]|(?<=translate|rotate)\([\d .,e+-]*\))*$/;

/** The saved text is parsed where nothing runs or loads, and only shapes and words are copied. */
export async function inflated({ deflated }: Drawing): Promise<SVGElement> {
  const bytes = Uint8Array.from(atob(deflated), (char) => char.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  const reader = stream.pipeThrough(new TextDecoderStream()).getReader();
  let text = "";
  for (let part = await reader.read(); !part.done; part = await reader.read()) {
    text += part.value;
    if (text.length > MOST_CHARACTERS) throw new Error("the drawing is too large");
  }
  const root = new DOMParser().parseFromString(text, "image/svg+xml").documentElement;
  if (root.localName !== "svg") throw new Error("the drawing is not SVG");
  return copied(root);
}

function copied(element: Element): SVGElement {
  const kept = [...element.attributes].filter(
    ({ name, value }) => ATTRIBUTES.has(name) && PLAIN.test(value),
  );
  const children = [...element.childNodes].flatMap<Node | string>((child) => {
    if (child instanceof Element) return ELEMENTS.has(child.localName) ? [copied(child)] : [];
    return child instanceof Text ? [child.data] : [];
  });
  const attributes = Object.fromEntries(kept.map(({ name, value }) => [name, value]));
  return shape(element.localName, attributes, ...children);
}
