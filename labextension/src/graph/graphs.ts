// The graphs of the open step, side by side. They share their scale and their folds.
import { button, fault, make } from "../dom";
import type { Links } from "../links";
import type { Step } from "../view";
import { inflated } from "./drawing";
import { changesIn, mark, spotOf } from "./marks";
import { Viewport } from "./viewport";

const LEGIBLE = 0.72; // no graph is shown smaller than this until someone asks
const [SMALLEST, LARGEST, ZOOM_STEP] = [0.05, 4, 1.25];
const TALL = 1200; // a taller graph opens with its untouched nests folded
const GAP = 40; // for the space between two graphs, and their scroll bars

export class Graphs {
  readonly element = make("div", "kk-graphs");
  readonly tools: HTMLElement;
  private viewports: Viewport[] = [];
  private folds = new Set<string>();
  private chosenScale: number | "fit" | null = null;
  private step: Step | null = null;
  private isScrolled = false; // to the first change
  private readonly foldButton = button("kk-button", () => this.toggleAll(), "Fold");

  constructor(readonly links: Links) {
    const zoomButton = (sign: string, steps: number, label: string) => {
      const element = button("kk-button", () => this.zoom(steps), sign);
      return Object.assign(element, { ariaLabel: label, title: label });
    };
    this.tools = make(
      "span",
      "kk-tools",
      zoomButton("−", -1, "Zoom out"),
      zoomButton("+", 1, "Zoom in"),
      button("kk-button", () => this.fit(), "Fit"),
      this.foldButton,
      document.fullscreenEnabled && button("kk-button", () => this.fillScreen(), "Full screen"),
    );
    new ResizeObserver(() => requestAnimationFrame(() => this.rescale())).observe(this.element);
    links.watch(() => this.light());
  }

  async show(step: Step) {
    this.step = step;
    const { name, drawings } = this.links.lowering;
    const drawn = step.graphs.map(async ({ title, drawing }) => {
      const svg = await inflated(drawings[drawing]);
      mark(svg, step);
      return new Viewport(title, `${name} ${step.name}`, svg, this);
    });
    const all = await Promise.all(drawn.map((each) => each.catch(fault)));
    if (step !== this.step) return;
    this.viewports = all.filter((each) => each instanceof Viewport);
    this.element.replaceChildren(...all.map((each) => ("element" in each ? each.element : each)));
    const isTall = this.viewports.some(({ size }) => size.height > TALL);
    this.chosenScale = null;
    this.isScrolled = false;
    this.fold(isTall ? this.untouchedNests() : []);
  }

  zoom(steps: number) {
    this.chosenScale = Math.max(SMALLEST, Math.min(LARGEST, this.scale * ZOOM_STEP ** steps));
    this.rescale();
  }

  fit() {
    this.chosenScale = "fit";
    this.rescale();
  }

  toggle(origin: string) {
    if (!this.folds.delete(origin)) this.folds.add(origin);
    this.fold([...this.folds]);
  }

  private toggleAll() {
    this.fold(this.folds.size ? [] : this.nests().map(({ origin }) => origin));
  }

  private fold(origins: string[]) {
    this.folds = new Set(origins);
    this.foldButton.textContent = origins.length ? "Unfold" : "Fold";
    const { scale } = this;
    for (const viewport of this.viewports) viewport.fold(this.folds, scale);
    this.rescale();
    this.light();
  }

  /** The outermost scopes that hold no array, barrier or kernel: folded, they leave an outline. */
  private nests() {
    const isNest = (scope?: Element | null) =>
      !!scope && !scope.querySelector(".array, .barrier, .kernel") && !scope.matches(".kernel");
    const all = this.viewports.flatMap(({ whole }) => [
      ...whole.querySelectorAll<SVGElement>(".cluster"),
    ]);
    return all
      .filter((scope) => isNest(scope) && !isNest(scope.parentElement?.closest(".cluster")))
      .map((scope) => ({ origin: spotOf(scope).origin, isTouched: !!changesIn(scope).length }));
  }

  private untouchedNests(): string[] {
    const nests = this.nests();
    const touched = nests.filter(({ isTouched }) => isTouched).map(({ origin }) => origin);
    return nests.map(({ origin }) => origin).filter((origin) => !touched.includes(origin));
  }

  private get scale(): number {
    if (typeof this.chosenScale === "number") return this.chosenScale;
    const pair = this.viewports.slice(-2); // a picture before these has a row to itself
    const width = pair.reduce((sum, { size }) => sum + size.width, 0);
    const largest = document.fullscreenElement ? 1.5 : 1;
    const across = Math.min(largest, (this.element.clientWidth - GAP) / width);
    if (!this.chosenScale) return Math.max(LEGIBLE, across);
    const room = (box: Element) => parseFloat(getComputedStyle(box).maxHeight) - 2;
    const down = pair.map(({ box, size }) => room(box) / size.height);
    return Math.max(SMALLEST, Math.min(across, ...down));
  }

  private rescale() {
    for (const viewport of this.viewports)
      viewport.element.style.flexGrow = `${viewport.size.width}`;
    const { scale } = this;
    for (const viewport of this.viewports) viewport.scale(scale);
    // An output may be built before it is on the page, where it cannot scroll.
    if (this.isScrolled || !this.element.clientWidth) return;
    this.isScrolled = true;
    for (const viewport of this.viewports) viewport.showFirstChange();
  }

  private light() {
    for (const viewport of this.viewports) viewport.light(this.links.current);
  }

  private fillScreen() {
    if (document.fullscreenElement) void document.exitFullscreen();
    else void this.element.parentElement?.requestFullscreen();
  }
}
