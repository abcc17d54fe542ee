// SVG elements, and saving them as files.
import { make } from "./dom";

/** Strings become text nodes, as in `make`. */
export function shape(tag: string, attributes: object, ...children: (Node | string)[]) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  element.append(...children);
  return element;
}

/** In dark ink on white, whatever the theme. */
export function download(svg: Element, name: string) {
  const copy = svg.cloneNode(true) as Element;
  copy.removeAttribute("style");
  copy.setAttribute("color", "#1f2328");
  copy.prepend(shape("rect", { width: "100%", height: "100%", fill: "#fff" }));
  const file = new Blob([new XMLSerializer().serializeToString(copy)], { type: "image/svg+xml" });
  const link = make("a", "");
  link.href = URL.createObjectURL(file);
  link.download = `${name.toLowerCase().replace(/[^\p{L}\d_]+/gu, "-")}.svg`;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}
