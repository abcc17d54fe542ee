// Frames close in on what folding has left in them. Nothing inside moves, so arrows stay right.
// kernelkit/notebook/graph/ writes the widths that this reads. Older drawings have none.
import { bodyOf, offsetOf, spotOf } from "./marks";

type Extent = number[]; // places from left to right that must stay covered, in any order

const [MARGIN, PADDING, RIM] = [12, 7, 4];
const SLACK = 6; // between an arrow and the corner of its frame

/** Gives the stretch of the drawing that is still in use, as its left end and its width. */
export function narrow(svg: SVGElement, origins: Set<string>): [number, number] {
  const picture = svg.querySelector<SVGElement>(":scope > g");
  if (!picture || !holdsFold(picture, origins)) return [0, Number(svg.getAttribute("width"))];
  const [left, right] = ends(narrowGroup(picture, origins, []));
  return [left, right - left + 2 * MARGIN];
}

function holdsFold(element: Element, origins: Set<string>): boolean {
  const scopes = [...element.querySelectorAll<SVGElement>("[data-least]")];
  return scopes.some((scope) => origins.has(spotOf(scope).origin));
}

/** `arrows` are the places where arrows from further out meet this group. */
function narrowGroup(group: Element, origins: Set<string>, arrows: Extent): Extent {
  const children = [...group.querySelectorAll<SVGElement>(":scope > g")];
  const points = children.filter((child) => child.matches(".edge")).flatMap(pointsOf);
  const barriers = children.flatMap((child) => child.querySelector(":scope > .barrier") ?? []);
  const extent = children.flatMap((child) => {
    if (child.dataset.least) return narrowScope(child, origins, arrows);
    if (!child.dataset.width || child.querySelector(":scope > .barrier")) return [];
    const [[x, y], { width, height }] = [offsetOf(child), child.dataset];
    if (!holdsFold(child, origins)) return [x, x + Number(width)];
    const isOnIt = ([across, down]: number[]) =>
      within(across - x, Number(width)) && within(down - y, Number(height));
    const met = [...arrows, ...points.filter(isOnIt).map(([across]) => across)];
    return shifted(narrowGroup(child, origins, shifted(met, -x)), x);
  });
  const all = [...extent, ...points.map(([across]) => across)];
  return [...all, ...barriers.flatMap((barrier) => fitBarrier(barrier as SVGElement, all))];
}

function narrowScope(scope: SVGElement, origins: Set<string>, arrows: Extent): Extent {
  const [{ origin, width }, body] = [spotOf(scope), bodyOf(scope)];
  const inside = !body || origins.has(origin) ? [width / 2] : narrowGroup(body, origins, []);
  const [from, to] = ends([
    ...inside.flatMap((x) => [x - PADDING, x + PADDING]),
    ...arrows.flatMap((x) => [x - SLACK, x + SLACK]),
  ]);
  const fitted = Math.min(width, Math.max(to - from, Number(scope.dataset.least)));
  const left = Math.max(0, Math.min(width - fitted, (from + to - fitted) / 2));
  resize(scope, left, width - fitted);
  body?.setAttribute("transform", `translate(${-left} 0)`);
  const tag = scope.querySelector(":scope > [text-anchor=end]");
  tag?.setAttribute("x", String(fitted - PADDING));
  for (const card of scope.querySelectorAll(":scope > .card")) {
    const path = card.getAttribute("d") ?? "";
    card.setAttribute(
      "d",
      path.replace(/H([\d.]+)/, (_, x) => `H${x - width + fitted}`),
    );
  }
  const sign = scope.parentElement?.querySelector(":scope > .varies");
  sign?.setAttribute("transform", `translate(${left + fitted - width} 0)`);
  return [left, left + fitted + (scope.querySelector(":scope > .card") ? RIM : 0)];
}

/** It spans what is above and below it. */
function fitBarrier(barrier: SVGElement, others: Extent): Extent {
  const [{ width, height }, [x]] = [spotOf(barrier), offsetOf(barrier.parentElement)];
  const [from, to] = ends([...shifted(others, -x), width / 2 - 45, width / 2 + 45]);
  const left = Math.max(0, from);
  const fitted = Math.min(width, to) - left;
  resize(barrier, left, width - fitted);
  barrier.querySelector(":scope > path")?.setAttribute("d", `M0 0H${fitted}M0 ${height}H${fitted}`);
  barrier.querySelector(":scope > text")?.setAttribute("x", String(fitted / 2));
  return [x + left, x + left + fitted];
}

/** Its rectangles, and that of its mark, start at `left` and lose so much of their width. */
function resize(statement: SVGElement, left: number, lost: number) {
  const { origin, width, height } = spotOf(statement);
  statement.dataset.spot = `${origin} ${width - lost} ${height}`;
  statement.setAttribute("transform", `translate(${left} 0)`);
  for (const box of statement.querySelectorAll(":scope > rect, :scope > g:not(.body) > rect"))
    box.setAttribute("width", String(width - lost));
}

function pointsOf(edge: Element): number[][] {
  const path = edge.firstElementChild?.getAttribute("d") ?? "";
  return [...path.matchAll(/(-?\d+) (-?\d+)/g)].map(([, x, y]) => [Number(x), Number(y)]);
}

const ends = (extent: Extent) => [Math.min(...extent), Math.max(...extent)];
const shifted = (extent: Extent, by: number) => extent.map((x) => x + by);
const within = (at: number, length: number) => -2 <= at && at <= length + 2;
