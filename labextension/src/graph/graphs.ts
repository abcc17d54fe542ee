// The graphs of the open step, side by side. They share their scale and their folds.
import { button, fault, make } from "../dom";
import type { Links } from "../links";
import type { Step } from "../view";
import { inflated } from "./drawing";
import { bodyOf } from "./folding";
import { changesIn, mark, spotOf, statementsIn } from "./marks";
import { Viewport } from "./viewport";

const LEGIBLE = 0.72; // no graph is shown smaller than this until someone asks
const [SMALLEST, LARGEST, ZOOM_STEP] = [0.05, 4, 1.25];
const TALL = 900; // a taller graph opens with its untouched scopes folded
const GAP = 40; // for the space between two graphs, and their scroll bars

export class Graphs {
  readonly element = make("div", "kk-graphs");
  readonly tools: HTMLElement;
  private viewports: Viewport[] = [];
  private folds = new Set<string>();
  private chosenScale: number | "fit" | null = null;
  private step: Step | null = null;
  private readonly folder = button("kk-button", () => this.toggleAll(), "Fold");

  constructor(readonly links: Links) {
    const labelled = (ariaLabel: string, element: HTMLElement) =>
      Object.assign(element, { ariaLabel, title: ariaLabel });
    this.tools = make(
      "span",
      "kk-tools",
      labelled("Zoom out", button("kk-button", () => this.zoom(-1), "−")),
      labelled("Zoom in", button("kk-button", () => this.zoom(1), "+")),
      button("kk-button", () => this.fit(), "Fit"),
      this.folder,
      document.fullscreenEnabled && button("kk-button", () => this.fillScreen(), "Full screen"),
    );
    new ResizeObserver(() => requestAnimationFrame(() => this.rescale())).observe(this.element);
    links.watch(this.element, () => this.light());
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
    this.fold(isTall ? this.untouchedScopes() : []);
    for (const viewport of this.viewports) viewport.showFirstChange();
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
    const scopes = this.scopes();
    const isInnermost = ({ body }: { body: Element }) => !body.querySelector(".cluster");
    const untouched = this.untouchedScopes();
    const chosen = untouched.length ? untouched : scopes.filter(isInnermost).map((s) => s.origin);
    this.fold(this.folds.size ? [] : chosen);
  }

  private fold(origins: string[]) {
    this.folds = new Set(origins);
    this.folder.textContent = origins.length ? "Unfold" : "Fold";
    const { scale } = this;
    for (const viewport of this.viewports) viewport.fold(this.folds, scale);
    this.rescale();
    this.light();
  }

  private scopes() {
    return this.viewports.flatMap(({ whole }) =>
      statementsIn(whole).flatMap((statement) => {
        const body = bodyOf(statement);
        return body ? [{ body, origin: spotOf(statement).origin }] : [];
      }),
    );
  }

  /** Those with no change inside, on either side. None, where the step changed nothing. */
  private untouchedScopes(): string[] {
    const scopes = this.scopes();
    const touched = new Set(scopes.filter(({ body }) => changesIn(body).length).map((s) => s.origin));
    const hasChanges = this.viewports.some(({ whole }) => changesIn(whole).length);
    return hasChanges ? scopes.map(({ origin }) => origin).filter((each) => !touched.has(each)) : [];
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
    for (const viewport of this.viewports) viewport.element.style.flexGrow = `${viewport.size.width}`;
    const { scale } = this;
    for (const viewport of this.viewports) viewport.scale(scale);
  }

  private light() {
    for (const viewport of this.viewports) viewport.light(this.links.current);
  }

  private fillScreen() {
    if (document.fullscreenElement) void document.exitFullscreen();
    else void this.element.parentElement?.requestFullscreen();
  }
}
