// The steps of one lowering, with one of them open.
import { diffListing, highlighted, sourceListing } from "./code";
import { button, contained, folded, make, onKeys, prose } from "./dom";
import { Graphs } from "./graph/graphs";
import type { Links } from "./links";

export function stepper(links: Links): HTMLElement {
  const { steps, headings, opened } = links.lowering;
  const folds = links.lowering.folds.filter(({ start }) => steps[start]);
  let current = 0;

  const rows = steps.map((step, n) => {
    const kind = step.applied ? "kk-step" : "kk-step kk-declined";
    const row = button(kind, () => open(n), ...cells(step.name, step.summary, step.numbers));
    row.classList.toggle("kk-blamed", step.blamed);
    row.role = "tab";
    return row;
  });
  // A run of steps that had nothing to do is one row, until one of them is opened.
  const covers = folds.map(({ start, name, summary }) =>
    button("kk-step kk-declined kk-fold", () => go(start), ...cells(name, summary, [])),
  );
  const head = !!headings.length && make("div", "kk-headings", ...cells("", "", headings));
  const list = make("div", "kk-steps", head, ...rows);
  folds.forEach(({ start }, n) => rows[start].before(covers[n]));
  list.style.gridTemplateColumns = `max-content 1fr ${"max-content ".repeat(headings.length)}`;
  Object.assign(list, {
    role: "tablist",
    ariaOrientation: "vertical",
    ariaLabel: "Compiler steps",
  });

  const previous = button("kk-button", () => open(neighbour(-1)), "‹ Previous");
  const next = button("kk-button", () => open(neighbour(1)), "Next ›");
  const position = make("span", "kk-position");
  const [words, graphs] = [make("div", ""), new Graphs(links)];
  const bar = make("div", "kk-bar", previous, next, position, graphs.tools);
  const [diff, source] = [folded("The change as text"), folded("The generated source")];
  source.addEventListener("toggle", () => source.append(contained(() => sourceListing(links))), {
    once: true,
  });
  const texts = make("div", "kk-texts", diff, !!links.lowering.source && source);
  const panel = make("div", "kk-panel", bar, words, graphs.element, whereabouts(links), texts);
  panel.role = "tabpanel";

  /** Stepping passes over the rows that are folded away. */
  function neighbour(direction: number): number {
    let n = current + direction;
    while (rows[n]?.hidden) n += direction;
    return rows[n] ? n : current + direction;
  }

  function open(n: number) {
    current = Math.max(0, Math.min(steps.length - 1, n));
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
    next.ariaDisabled = String(current === steps.length - 1);

    const step = steps[current];
    position.textContent = panel.ariaLabel = `${current + 1} of ${steps.length}: ${step.name}`;
    words.replaceChildren(
      make("div", "kk-reason", ...prose(step.detail || step.summary)),
      make("div", "kk-cost", step.cost.join("\n")),
    );
    diff.hidden = !step.diff;
    diff.replaceChildren(diff.children[0], diffListing(step.diff));
    void graphs.show(step);
  }

  function go(n: number) {
    open(n);
    rows[current].focus();
  }

  for (const [controls, move] of [
    [list, go],
    [bar, open],
  ] as const) {
    const [back, on] = [() => move(neighbour(-1)), () => move(neighbour(1))];
    const ends = { Home: () => move(0), End: () => move(steps.length) };
    onKeys(controls, { ArrowLeft: back, ArrowUp: back, ArrowRight: on, ArrowDown: on, ...ends });
  }
  open(Math.trunc(opened));
  return make("div", "kk-stepper", list, panel);
}

function cells(name: string, summary: string, numbers: string[]): HTMLElement[] {
  return [
    make("span", "kk-name", name),
    make("span", numbers.length ? "" : "kk-wide", ...prose(summary)),
    ...numbers.map((number) => make("span", "kk-figure", number)),
  ];
}

/** Quotes the pointed statement's lines, since the cell and the source may be out of sight. */
function whereabouts(links: Links): HTMLElement {
  const source = links.lowering.source.split("\n");
  const element = make("div", "kk-whereabouts");
  element.ariaLive = "polite";
  const quiet = (text: string) => make("span", "kk-quiet", text);
  const row = (label: string, text = "") => [
    quiet(label),
    make("code", "", ...highlighted(text.trim())),
  ];
  const hint = quiet(
    "Point at a statement to find it in your code and in the generated source. " +
      "Click a frame's title to fold it, and drag to pan.",
  );
  hint.classList.add("kk-hint");

  function inSource([first, ...more]: number[]): HTMLElement[] {
    if (!links.lowering.source) return [];
    if (first === undefined)
      return [quiet("Source"), quiet("It has no line of its own by the last step.")];
    return row(
      `Source line ${first + 1}${more.length ? ` (and ${more.length} more)` : ""}`,
      source[first],
    );
  }

  links.watch(() => {
    const { current, quote, sourceLines } = links;
    const inCell = quote ? row(`Your line ${quote.line}`, quote.text) : row("Made by a pass");
    element.replaceChildren(...(current === null ? [hint] : [...inCell, ...inSource(sourceLines)]));
  });
  return element;
}
