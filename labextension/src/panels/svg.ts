// Pictures are styled by attributes, in the text's colour or in translucent ones. So they suit
// both themes, and look the same when they are saved as files.
import { button, make } from "../dom";

export const [BLUE, PINK, RED, AMBER, GREY] = [
  "#2f81f7",
  "#d6409f",
  "#e5484d",
  "#d98200",
  "#7d8590",
];
export const CHARACTER = 7.3; // the width of one, at the usual size

type Attributes = Record<string, string | number>;

export function shape(tag: string, attributes: Attributes, ...children: (Node | string)[]) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  element.append(...children);
  return element;
}

export function box(x: number, y: number, width: number, height: number, attributes: Attributes) {
  return shape("rect", { x, y, width, height, fill: "none", ...attributes });
}

export function tint(colour: string, opacity: number): Attributes {
  return { fill: colour, "fill-opacity": opacity };
}

export function outline(colour: string, opacity = 1, width = 1): Attributes {
  return { stroke: colour, "stroke-opacity": opacity, "stroke-width": width };
}

export const QUIET = { "fill-opacity": 0.72, "font-size": 11 };
export const [START, END] = [{ "text-anchor": "start" }, { "text-anchor": "end" }];

/** Centred on a point. */
export function label(words: string | number, x: number, y: number, attributes: Attributes = {}) {
  return shape(
    "text",
    { x, y, dy: "0.35em", "text-anchor": "middle", ...attributes },
    String(words),
  );
}

export function picture(title: string, width: number, height: number, ...parts: Node[]) {
  const font = { "font-family": "Menlo, Consolas, 'DejaVu Sans Mono', monospace", "font-size": 12 };
  const size = { width, height, viewBox: `0 0 ${width} ${height}` };
  const named = { role: "img", "aria-label": title };
  return shape("svg", { ...size, ...font, ...named, fill: "currentColor" }, ...parts);
}

export function saveButton(name: string, drawn: () => Element | null): HTMLElement {
  return button("kk-button kk-save", save, "Save as SVG");

  function save() {
    const copy = drawn()?.cloneNode(true);
    if (!(copy instanceof SVGElement)) return;
    copy.setAttribute("color", "#1f2328");
    copy.prepend(shape("rect", { width: "100%", height: "100%", fill: "#fff" }));
    const file = new Blob([new XMLSerializer().serializeToString(copy)], { type: "image/svg+xml" });
    const link = Object.assign(make("a", ""), {
      href: URL.createObjectURL(file),
      download: `${name}.svg`,
    });
    link.click();
    URL.revokeObjectURL(link.href);
  }
}

export function figure(name: string, svg: Element): HTMLElement {
  return make(
    "div",
    "kk-picture",
    svg,
    saveButton(name, () => svg),
  );
}
