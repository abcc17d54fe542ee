// The steps of one lowering, with one of them open. The generated source is the last stop.
import { button, folded, make, prose } from "./dom";
import type { Graph, Lowering, Step } from "./view";

const SMALLEST_SCALE = 0.72; // below this, graphs go under each other, and then scroll

export function stepper(lowering: Lowering): HTMLElement {
  const { steps, source } = lowering;
  const stops = steps.map((step) => ({ ...step, content: () => stepPanel(step) }));
  const last = { name: "source", applied: true, summary: "the generated code" };
  const all = [...stops, ...(source.length ? [{ ...last, content: () => sourcePanel(source) }] : [])];
  let current = 0;

  const rows = all.map((stop, n) => {
    const row = button(
      stop.applied ? "kk-step" : "kk-step kk-declined",
      () => open(n),
      make("span", "kk-name", stop.name),
      make("span", "", ...prose(stop.summary)),
    );
    row.role = "tab";
    return row;
  });
  const list = make("div", "kk-steps", ...rows);
  Object.assign(list, { role: "tablist", ariaOrientation: "vertical", ariaLabel: "Compiler steps" });
  const previous = button("kk-button", () => open(current - 1), "‹ Previous");
  const next = button("kk-button", () => open(current + 1), "Next ›");
  const position = make("span", "kk-position");
  const panel = make("div", "kk-panel");
  panel.role = "tabpanel";

  function open(n: number) {
    current = Math.max(0, Math.min(all.length - 1, n));
    rows.forEach((row, m) => {
      row.ariaSelected = String(m === current);
      row.tabIndex = m === current ? 0 : -1;
    });
    // Not `disabled`, which would drop the keyboard's focus at either end.
    previous.ariaDisabled = String(current === 0);
    next.ariaDisabled = String(current === all.length - 1);
    position.textContent = panel.ariaLabel = `${current + 1} of ${all.length}: ${all[current].name}`;
    panel.replaceChildren(...all[current].content());
  }

  function onKey(event: KeyboardEvent) {
    const [back, on] = [current - 1, current + 1];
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
  return make("div", "kk-stepper", list, bar, panel);
}

function stepPanel(step: Step): HTMLElement[] {
  const parts: HTMLElement[] = [];
  if (step.detail) parts.push(make("div", "kk-reason", ...prose(step.detail)));
  parts.push(make("div", "kk-graphs", ...step.graphs.map(graph)));
  if (step.diff.length) {
    const tags: Record<string, "ins" | "del"> = { "+": "ins", "-": "del" };
    const lines = step.diff.map((line) => make(tags[line[0]] ?? "span", "", line + "\n"));
    parts.push(folded("The change as text", make("pre", "kk-code kk-diff", ...lines)));
  }
  return parts;
}

function graph({ title, svg, width }: Graph): HTMLElement {
  const picture = new DOMParser().parseFromString(svg, "image/svg+xml").documentElement;
  picture.style.minWidth = `${width * SMALLEST_SCALE}px`;
  const figure = make("figure", "", make("figcaption", "", title), make("div", "", picture));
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
