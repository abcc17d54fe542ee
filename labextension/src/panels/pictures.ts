// The parts of the panels' pictures. They are styled by attributes, in the text's colour or in
// translucent ones. So they suit both themes, and look the same when they are saved as files.
import { button, make } from "../dom";
import { download, shape } from "../svg";

export const BLUE = "#2f81f7";
export const PINK = "#d6409f";
export const RED = "#e5484d";
export const AMBER = "#d98200";
export const GREY = "#7d8590";
export const CHARACTER = 7.3; // the width of one, at the usual size
export const QUIET_CHARACTER = 6.7;

type Attributes = Record<string, string | number>;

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

export function saveButton(name: string, svg: Element): HTMLElement {
  return button("kk-button kk-save", () => download(svg, name), "Save as SVG");
}

export function figure(name: string, svg: Element): HTMLElement {
  return make("div", "kk-picture", svg, saveButton(name, svg));
}
