// The statements of a drawing, and what a step did to them.
import { shape } from "../svg";
import type { Step } from "../view";

const CHANGES = [
  { name: "added", sign: "+", colour: "#1f9d4d" },
  { name: "removed", sign: "−", colour: "#e5484d" },
  { name: "changed", sign: "~", colour: "#d98200" },
] as const;

/** In the order of the program. For a scope, the spot is its title. */
export function statementsIn(element: Element): SVGElement[] {
  return [...element.querySelectorAll<SVGElement>("[data-spot]")];
}

export function spotOf(statement: SVGElement) {
  const [origin, width, height] = (statement.dataset.spot ?? "").split(" ");
  return { origin, width: Number(width), height: Number(height) };
}

export function bodyOf(statement: Element): SVGElement | null {
  return statement.querySelector(":scope > .body");
}

export const PLACE = /translate\((\S+) (\S+?)\)/;

/** Where its parent has put it, as x and y. */
export function offsetOf(element: Element | null): number[] {
  return element?.getAttribute("transform")?.match(PLACE)?.slice(1).map(Number) ?? [0, 0];
}

/** A change gets an outline and a sign, so that colour is not the only clue. */
export function mark(svg: SVGElement, step: Step) {
  for (const statement of statementsIn(svg)) {
    const { origin, width, height } = spotOf(statement);
    const box = { width, height, rx: 3, fill: "none" };
    const spot = shape("rect", { ...box, class: "spot" });
    statement.insertBefore(spot, statement.querySelector(":scope > text"));
    const change = CHANGES.find(({ name }) => step[name].includes(origin));
    if (!change) continue;
    const { name, sign, colour } = change;
    const dashes = name === "removed" ? "5 3" : "none";
    const letter = { x: -1, y: 5, fill: "#fff", "font-weight": "bold", "text-anchor": "middle" };
    statement.append(
      shape(
        "g",
        { class: name, "pointer-events": "none" },
        shape("rect", { ...box, stroke: colour, "stroke-width": 2, "stroke-dasharray": dashes }),
        shape("circle", { cx: -1, cy: 1, r: 6.5, fill: colour }),
        shape("text", letter, sign),
      ),
    );
  }
}

/** Such as ["+ 3 added", "~ 1 changed"]. */
export function changesIn(element: Element): string[] {
  return CHANGES.flatMap(({ name, sign }) => {
    const count = element.querySelectorAll(`.${name}`).length;
    return count ? [`${sign} ${count} ${name}`] : [];
  });
}
