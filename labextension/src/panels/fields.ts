// The panels' inputs. All are the browser's own, and so work by keyboard.
import { button, make } from "../dom";
import type { Host } from "../host";

export function labelled(label: string, ...inputs: (HTMLElement | string)[]): HTMLElement {
  return make("label", "kk-field", make("span", "kk-quiet", label), ...inputs);
}

export function choice(label: string, names: string[], change: (at: number) => void) {
  const select = make("select", "", ...names.map((name) => make("option", "", name)));
  select.ariaLabel = label;
  select.addEventListener("change", () => change(select.selectedIndex));
  return select;
}

/** A whole number with a step to each side. It is shown from `origin`, and given from 0. */
export class Counter {
  readonly element: HTMLElement;
  private readonly input = Object.assign(make("input", ""), { type: "number" });
  private readonly range = make("span", "kk-quiet");
  private count = 1;
  private isBeingTyped = false;

  constructor(
    label: string,
    private readonly origin: number,
    change: () => void,
  ) {
    const move = (step: number) => {
      const at = Math.min(Math.max(this.value + step, 0), this.count - 1);
      this.input.value = String(at + origin);
      this.isBeingTyped = false;
      change();
    };
    const [back, on] = [
      button("kk-button", () => move(-1), "‹"),
      button("kk-button", () => move(1), "›"),
    ];
    [back.ariaLabel, on.ariaLabel] = ["Previous", "Next"].map(
      (way) => `${way} ${label.toLowerCase()}`,
    );
    Object.assign(this.input, { ariaLabel: label, min: origin, value: origin });
    this.input.addEventListener("input", () => (this.isBeingTyped = true));
    this.input.addEventListener("blur", () => (this.isBeingTyped = false));
    this.input.addEventListener("change", () => move(0));
    const name = make("span", "kk-quiet", label);
    this.element = make("span", "kk-field", name, back, this.input, on, this.range);
    this.element.hidden = true;
  }

  get value(): number {
    return Math.round(Number(this.input.value)) - this.origin;
  }

  /** With only one to choose from, it is hidden. */
  set(at: number, count: number) {
    this.count = count;
    this.input.max = String(count - 1 + this.origin);
    // The answer to an earlier question must not wipe out half a number.
    if (!this.isBeingTyped) this.input.value = String(at + this.origin);
    this.input.style.width = `${String(count).length + 2}ch`;
    this.range.textContent = `of ${count.toLocaleString("en")}`;
    this.element.hidden = count < 2;
  }
}

/** A line of the user's code. */
export type Quote = { line: number; text: string } | null;

export function pointing<T extends Element>(element: T, host: Host, quote: Quote): T {
  const point = () => host.point(quote?.line ?? null, quote?.text);
  for (const start of ["pointerenter", "focus"]) element.addEventListener(start, point);
  for (const end of ["pointerleave", "blur"]) element.addEventListener(end, () => host.point(null));
  return element;
}

export function table(className: string, headings: string[], rows: HTMLElement[]): HTMLElement {
  const head = make("tr", "", ...headings.map((heading) => make("th", "", heading)));
  return make("table", className, make("thead", "", head), make("tbody", "", ...rows));
}

export function row(...cells: (Node | string)[]): HTMLElement {
  return make("tr", "", ...cells.map((cell) => make("td", "", cell)));
}
