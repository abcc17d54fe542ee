// The steps of one lowering, with one of them open. The generated source is the last stop.
import { button, folded, make, prose } from "./dom";
import type { Graph, Lowering, Step } from "./view";

const SMALLEST_SCALE = 0.72; // below this, graphs go under each other, and then scroll

export function stepper(lowering: Lowering): HTMLElement {
  const { steps, source, headings, folds, roofline } = lowering;
  const stops = steps.map((step) => ({ ...step, content: () => stepPanel(step) }));
  const last = { name: "source", applied: true, summary: "the generated code", numbers: [] };
  const all = [...stops, ...(source.length ? [{ ...last, content: () => sourcePanel(source) }] : [])];
  let current = 0;

  const rows = all.map((stop, n) => {
    const kind = stop.applied ? "kk-step" : "kk-step kk-declined";
    const row = button(kind, () => open(n), ...cells(stop.name, stop.summary, stop.numbers));
    row.role = "tab";
    return row;
  });
  // A run of steps that had nothing to do is one row, until one of them is opened.
  const covers = folds.map(({ start, name, summary }) => {
    const unfold = () => {
      open(start);
      rows[start].focus();
    };
    return button("kk-step kk-declined kk-fold", unfold, ...cells(name, summary, []));
  });
  const head = !!headings.length && make("div", "kk-headings", ...cells("", "", headings));
  const list = make("div", "kk-steps", head, ...rows);
  folds.forEach(({ start }, n) => rows[start].before(covers[n]));
  list.style.gridTemplateColumns = `max-content 1fr ${"max-content ".repeat(headings.length)}`;
  Object.assign(list, { role: "tablist", ariaOrientation: "vertical", ariaLabel: "Compiler steps" });
  const previous = button("kk-button", () => open(beyondFolds(current - 1, -1)), "‹ Previous");
  const next = button("kk-button", () => open(beyondFolds(current + 1, 1)), "Next ›");
  const position = make("span", "kk-position");
  const panel = make("div", "kk-panel");
  panel.role = "tabpanel";

  /** Stepping passes over the rows that are folded away. */
  function beyondFolds(n: number, direction: number): number {
    let next = n;
    while (rows[next]?.hidden) next += direction;
    return rows[next] ? next : n;
  }

  function open(n: number) {
    current = Math.max(0, Math.min(all.length - 1, n));
    rows.forEach((row, m) => {
      row.ariaSelected = String(m === current);
      row.tabIndex = m === current ? 0 : -1;
    });
    folds.forEach(({ start, stop }, n) => {
      const isUnfolded = start <= current && current < stop;
      covers[n].hidden = isUnfolded;
      for (const row of rows.slice(start, stop)) row.hidden = !isUnfolded;
    });
    // Not `disabled`, which would drop the keyboard's focus at either end.
    previous.ariaDisabled = String(current === 0);
    next.ariaDisabled = String(current === all.length - 1);
    position.textContent = panel.ariaLabel = `${current + 1} of ${all.length}: ${all[current].name}`;
    panel.replaceChildren(...all[current].content());
  }

  function onKey(event: KeyboardEvent) {
    const [back, on] = [beyondFolds(current - 1, -1), beyondFolds(current + 1, 1)];
    const keys = { ArrowLeft: back, ArrowUp: back, ArrowRight: on, ArrowDown: on, Home: 0 };
    const target = ({ ...keys, End: all.length } as Record<string, number>)[event.key];
    if (target === undefined || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    event.stopPropagation();
    open(target);
    rows[current].focus();
  }

  const bar = make("div", "kk-bar", previous, next, position);
  for (const controls of [list, bar]) {
    controls.dataset.lmSuppressShortcuts = "true"; // or JupyterLab moves to another cell
    controls.addEventListener("keydown", onKey);
  }
  open(lowering.opened);
  const plot = !!roofline && folded(roofline.title, make("div", "kk-plot", picture(roofline)));
  return make("div", "", make("div", "kk-stepper", list, bar, panel), plot);
}

function cells(name: string, summary: string, numbers: string[]): HTMLElement[] {
  const shown = numbers.some(Boolean) ? numbers : [];
  return [
    make("span", "kk-name", name),
    make("span", shown.length ? "" : "kk-wide", ...prose(summary)),
    ...shown.map((number) => make("span", "kk-figure", number)),
  ];
}

function stepPanel(step: Step): HTMLElement[] {
  const parts: HTMLElement[] = [];
  if (step.detail) parts.push(make("div", "kk-reason", ...prose(step.detail)));
  if (step.cost.length) parts.push(make("div", "kk-cost", step.cost.join("\n")));
  parts.push(make("div", "kk-graphs", ...step.graphs.map(graph)));
  if (step.diff.length) {
    const tags: Record<string, "ins" | "del"> = { "+": "ins", "-": "del" };
    const lines = step.diff.map((line) => make(tags[line[0]] ?? "span", "", line + "\n"));
    parts.push(folded("The change as text", make("pre", "kk-code kk-diff", ...lines)));
  }
  return parts;
}

function picture({ svg, width }: Graph): HTMLElement {
  const element = new DOMParser().parseFromString(svg, "image/svg+xml").documentElement;
  element.style.minWidth = `${width * SMALLEST_SCALE}px`;
  return element;
}

function graph(shown: Graph): HTMLElement {
  const { title, width } = shown;
  const figure = make("figure", "", make("figcaption", "", title), make("div", "", picture(shown)));
  figure.style.flex = `${width} 1 ${width * SMALLEST_SCALE}px`; // so that both shrink alike
  return figure;
}

function sourcePanel(source: Lowering["source"]): HTMLElement[] {
  const tokens = source.map(([kind, text]) => (kind ? make("span", `kk-${kind}`, text) : text));
  const code = make("pre", "kk-code kk-source", ...tokens);
  const copy = button("kk-button kk-copy", () => void copied(), "Copy");
  async function copied() {
    try {
      await navigator.clipboard.writeText(source.map(([, text]) => text).join(""));
      copy.textContent = "Copied";
    } catch {
      // Browsers keep the clipboard from a page that is served over plain HTTP.
      getSelection()?.selectAllChildren(code);
      copy.textContent = "Selected: now press Ctrl-C";
    }
  }
  return [copy, code];
}
