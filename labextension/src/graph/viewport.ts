// One graph in a box that scrolls, with the pointer and the keys that work on it.
import { button, make, onKeys, reveal } from "../dom";
import { download } from "../svg";
import { withFolds } from "./folding";
import type { Graphs } from "./graphs";
import { bodyOf, changesIn, spotOf, statementsIn } from "./marks";

const KEYS =
  "Up and Down choose a statement, and Enter folds it or keeps it lit. " +
  "Plus and minus zoom, and 0 fits. Left, Right, Page Up and Page Down pan.";
const DRAG = 4; // pixels, past which a press is no click

export class Viewport {
  readonly element: HTMLElement;
  readonly box = make("div", "kk-viewport");
  private svg: SVGElement;
  private statements: SVGElement[] = [];
  private chosen = -1; // by the keys

  constructor(
    title: string,
    name: string,
    readonly whole: SVGElement,
    private readonly graphs: Graphs,
  ) {
    this.svg = whole;
    const save = button("kk-link", () => download(this.svg, `${name} ${title}`), "Save as SVG");
    const key = make("span", "kk-key", changesIn(whole).join("   "));
    const caption = make("figcaption", "", make("b", "", title), key, save);
    this.element = make("figure", "", caption, this.box);
    Object.assign(this.box, { tabIndex: 0, role: "application", ariaLabel: `${title}. ${KEYS}` });
    this.listenToPointer();
    this.listenToKeys();
  }

  get size() {
    const [width, height] = ["width", "height"].map((side) => Number(this.svg.getAttribute(side)));
    return { width, height };
  }

  fold(origins: Set<string>, scale: number) {
    this.svg = withFolds(this.whole, origins);
    this.svg.style.width = `${this.size.width * scale}px`;
    this.statements = statementsIn(this.svg);
    this.box.replaceChildren(this.svg);
  }

  /** What is in the middle of the box stays there. */
  scale(scale: number) {
    const { box, svg } = this;
    const growth =
      (this.size.width * scale) / (parseFloat(svg.style.width) || this.size.width * scale);
    const left = (box.scrollLeft + box.clientWidth / 2) * growth - box.clientWidth / 2;
    const top =
      box.scrollTop && (box.scrollTop + box.clientHeight / 2) * growth - box.clientHeight / 2;
    svg.style.width = `${this.size.width * scale}px`;
    box.scrollTo(left, top);
  }

  showFirstChange() {
    const [first] = [...this.svg.querySelectorAll(".added, .removed, .changed")].map(inSight);
    this.box.scrollLeft = (this.box.scrollWidth - this.box.clientWidth) / 2;
    const below = (first?.getBoundingClientRect().top ?? 0) - this.box.getBoundingClientRect().top;
    if (first && below > this.box.clientHeight / 2) this.box.scrollTop += below - 60;
  }

  light(origin: string | null) {
    for (const each of this.svg.querySelectorAll(".lit")) each.classList.remove("lit");
    const twins = this.statements.filter((each) => spotOf(each).origin === origin).map(inSight);
    for (const each of twins) each.classList.add("lit");
    if (twins.length && !this.box.matches(":hover, :focus-visible")) this.reveal(twins[0]);
  }

  private reveal(statement: Element) {
    reveal(statement.querySelector(":scope > .spot") ?? statement, this.box);
  }

  private activate(statement: SVGElement | null | undefined) {
    const origin = statement ? spotOf(statement).origin : null;
    if (origin && statement && bodyOf(statement)) this.graphs.toggle(origin);
    else this.graphs.links.pin(origin);
  }

  private listenToPointer() {
    const { box, graphs } = this;
    const under = ({ target }: Event) => {
      const isOnIt = target instanceof Element && target.matches(".spot, .folded > *");
      return isOnIt ? target.closest<SVGElement>("[data-spot]") : null;
    };
    let dragged = 0;
    box.addEventListener("pointerdown", () => (dragged = 0));
    box.addEventListener("pointermove", (event) => {
      if (event.buttons === 1 && event.pointerType === "mouse") {
        dragged += Math.hypot(event.movementX, event.movementY);
        if (dragged > DRAG) box.setPointerCapture(event.pointerId);
        box.scrollBy(-event.movementX, -event.movementY);
      } else {
        const statement = under(event);
        graphs.links.point(statement && spotOf(statement).origin);
      }
    });
    box.addEventListener("pointerleave", () => graphs.links.point(null));
    box.addEventListener("click", (event) => dragged > DRAG || this.activate(under(event)));
    // A bare wheel scrolls, as it does on the rest of the page. A pinch comes with Ctrl.
    const zoom = (event: WheelEvent) => {
      if (!event.ctrlKey && !event.metaKey) return;
      event.preventDefault();
      graphs.zoom(-Math.max(-1, Math.min(1, event.deltaY / 40)));
    };
    box.addEventListener("wheel", zoom, { passive: false });
  }

  private listenToKeys() {
    const { graphs } = this;
    const choose = (from: number, direction: number) => {
      let n = from + direction;
      while (this.statements[n]?.closest(".folded > .body")) n += direction;
      if (!this.statements[n]) return;
      this.chosen = n;
      graphs.links.point(spotOf(this.statements[n]).origin);
      this.reveal(this.statements[n]);
    };
    onKeys(this.box, {
      ArrowDown: () => choose(this.chosen, 1),
      ArrowUp: () => choose(this.chosen, -1),
      Home: () => choose(-1, 1),
      End: () => choose(this.statements.length, -1),
      Enter: () => this.activate(this.statements[this.chosen]),
      " ": () => this.activate(this.statements[this.chosen]),
      "+": () => graphs.zoom(1),
      "=": () => graphs.zoom(1),
      "-": () => graphs.zoom(-1),
      0: () => graphs.fit(),
    });
    this.box.addEventListener("blur", () => graphs.links.point(null));
  }
}

/** The element itself, or the folded scope that hides it. */
function inSight(element: Element): Element {
  return element.closest(".folded > .body")?.parentElement ?? element;
}
