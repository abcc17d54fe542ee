// Fold scopes with no new layout: a folded scope loses its body, and what is below it moves up.
// kernelkit/notebook/graph/ writes the classes and heights that this reads.
import { shape } from "../svg";
import { PLACE, bodyOf, changesIn, offsetOf, spotOf, statementsIn } from "./marks";
import { narrow } from "./narrowing";

const STUB = 20; // the height of what stands in for a body

/** A copy, in which the scopes with these origins are folded. */
export function withFolds(whole: SVGElement, origins: Set<string>): SVGElement {
  const svg = whole.cloneNode(true) as SVGElement;
  const [left, width] = narrow(svg, origins);
  const lost = squeeze(svg, origins);
  for (const element of [svg, ...svg.querySelectorAll(":scope > .paper")]) shorten(element, lost);
  svg.setAttribute("width", String(width));
  svg.setAttribute("viewBox", `${left} 0 ${width} ${svg.getAttribute("height")}`);
  return svg;
}

/** Gives the height that the element has lost. */
function squeeze(element: SVGElement, origins: Set<string>): number {
  const body = bodyOf(element);
  if (body) return squeezeScope(element, body, origins);
  const parts = [...element.querySelectorAll<SVGElement>(":scope > g")].map((part) => {
    const [top, height] = [topOf(part), Number(part.dataset.height ?? 0)];
    return { part, top, height, lost: squeeze(part, origins) };
  });
  const shrunk = parts.filter(({ lost }) => lost);
  if (!shrunk.length) return 0;

  // Rows are centred. So a part loses its top and its bottom, and what is beside it stays whole.
  const clamped = (y: number, most: number) => Math.max(0, Math.min(most, y));
  const moved = (y: number) =>
    shrunk.reduce((at, { top, height, lost }) => {
      const lower = top + height - lost / 2;
      return at - clamped(y - top, lost / 2) - clamped(y - lower, lost / 2);
    }, y);
  for (const { part, top, height, lost } of parts) {
    if (part.matches(".edge")) for (const path of part.children) moveLine(path, moved);
    else if (part.dataset.height) place(part, moved(top + height / 2) - (height - lost) / 2);
  }
  return shrunk.reduce((sum, { lost }) => sum + lost, 0);
}

function squeezeScope(scope: SVGElement, body: SVGElement, origins: Set<string>): number {
  const { origin, width, height: head } = spotOf(scope);
  const frame = scope.querySelector(":scope > .frame");
  const isFolded = origins.has(origin);
  const lost = isFolded
    ? Number(frame?.getAttribute("height")) - head - STUB
    : squeeze(body, origins);
  if (frame) shorten(frame, lost);
  for (const card of scope.querySelectorAll(":scope > .card")) {
    const path = card.getAttribute("d") ?? "";
    card.setAttribute(
      "d",
      path.replace(/ ([\d.]+)/, (_, y) => ` ${y - lost}`),
    );
  }
  const handle = isFolded ? "M6 7v8l5 -4z" : "M4 9h8l-4 5z";
  scope.append(shape("path", { d: handle, opacity: 0.6 }));
  if (isFolded) {
    const [count, changes] = [`${statementsIn(body).length} inside`, changesIn(body)];
    const full = [count, ...changes].join(", ");
    const signs = changes.map((change) => change.replace(/[ a-z]/g, ""));
    const words = full.length * 6.1 < width ? full : [count, ...signs].join(" ");
    const at = { x: width / 2, y: head + 13, "text-anchor": "middle", "font-size": 10 };
    scope.append(shape("text", at, words));
    scope.classList.add("folded");
    body.setAttribute("display", "none");
  }
  return lost;
}

/** An arrow's line is a list of points, and its head is put in place by a transform. */
function moveLine(path: Element, moved: (y: number) => number) {
  if (path.hasAttribute("transform")) return place(path, moved(topOf(path)));
  const points = path.getAttribute("d") ?? "";
  path.setAttribute(
    "d",
    points.replace(/(-?\d+) (-?\d+)/g, (_, x, y) => `${x} ${moved(+y)}`),
  );
}

function topOf(element: Element): number {
  return offsetOf(element)[1];
}

function place(element: Element, top: number) {
  const transform = element.getAttribute("transform") ?? "";
  element.setAttribute("transform", transform.replace(PLACE, `translate($1 ${top})`));
}

function shorten(element: Element, lost: number) {
  element.setAttribute("height", String(Number(element.getAttribute("height")) - lost));
}
