// The one renderer, for live and saved views: from the saved form to its elements.
import { sourceListing } from "./code";
import { contained, folded, make, prose } from "./dom";
import { type Connect, type Host, pointFrom } from "./host";
import { Links } from "./links";
import { PANELS } from "./panels";
import { roofline } from "./panels/roofline";
import { stepper } from "./stepper";
import { NO_TAB, type Tab, tabs } from "./tabs";
import { type Finding, type Panel, type Table, type View, readView } from "./view";
import "./explorer.css";

export function render(saved: unknown, connect: Connect): HTMLElement {
  const view = readView(saved);
  const verdict = make("div", "kk-verdict", ...prose(view.verdict));
  verdict.dataset.status = view.status;
  // The last two classes keep MathJax from reading a user's dollar signs as mathematics.
  const root = make("div", "kk-report tex2jax_ignore mathjax_ignore");
  root.append(
    make(
      "div",
      "",
      !!view.verdict && verdict,
      !!view.where && parted("kk-quiet", view.where),
      ...view.facts.map((fact) => parted("", fact)),
      ...view.findings.map(finding),
    ),
    contained(() => details(view, root, connect)),
    ...view.notes.map((note) => make("div", "kk-quiet", ...prose(note))),
  );
  // A notebook would take our keys for its own commands. It keeps those that save, run and leave.
  root.addEventListener("keydown", (event) => {
    const runsCell = event.key === "Enter" && event.shiftKey;
    const isCommand = event.ctrlKey || event.metaKey || event.altKey || event.key === "Escape";
    if (!runsCell && !isCommand) event.stopPropagation();
  });
  return root;
}

function details(view: View, root: HTMLElement, connect: Connect): HTMLElement {
  const point: Host["point"] = (line, text) => pointFrom(root, line, text);
  const linked = view.lowerings.map((lowering) => new Links(lowering, point));

  const blamed = view.lowerings.findIndex(({ steps }) => steps.some((step) => step.blamed));

  /** Where a cell compiled several pieces of code, the last is open, or one that a pass broke. */
  function ofEach(title: string, shown: Links[], build: (links: Links) => HTMLElement): Tab[] {
    const inner = shown.map((links) => ({ title: links.lowering.name, build: () => build(links) }));
    const broken = shown.indexOf(linked[blamed]);
    const all = () => tabs("Compiled code", inner, broken < 0 ? inner.length - 1 : broken);
    return inner.length ? [{ title, build: inner.length > 1 ? all : inner[0].build }] : [];
  }

  async function panel({ kind, data }: Panel): Promise<HTMLElement> {
    const explorer = (other: unknown) => render(other, connect);
    return PANELS[kind](data, { ask: await connect(), point, explorer });
  }

  const panels = view.panels.filter(({ kind }) => Object.hasOwn(PANELS, kind));
  const counters = () => make("div", "", ...view.tables.map(table));
  const all: (Tab & { open?: boolean })[] = [
    ...ofEach("Steps", linked, stepper),
    ...ofEach(
      "Source",
      linked.filter(({ lowering }) => lowering.source),
      sourceListing,
    ),
    ...(view.tables.length ? [{ title: "Counters", build: counters }] : []),
    ...ofEach(
      "Roofline",
      linked.filter(({ lowering }) => lowering.roofline),
      ({ lowering }) => roofline(lowering.drawings[lowering.roofline?.drawing ?? 0]),
    ),
    ...panels.map((each) => ({ title: each.title, open: each.open, build: () => panel(each) })),
  ];
  if (all.length < 2 && linked.length) return make("div", "", all[0].build() as HTMLElement);
  if (!all.length) return make("div", "");

  /** A fault takes the place of the steps, unless one of them made it. */
  function firstTab(): number {
    if (blamed >= 0) return 0;
    const asked = all.findIndex(({ open }) => open);
    if (asked >= 0) return asked;
    const isWorthOpening = linked.length || view.tables.some(({ is_open }) => is_open);
    return view.status !== "failed" && isWorthOpening ? 0 : NO_TAB;
  }
  return tabs("Views", all, firstTab());
}

/** A line breaks between its parts, and not between a number and its unit. */
function parted(className: string, text: string): HTMLElement {
  const parts = text.includes("`") ? [text] : text.split(/(?<= · )/);
  return make("div", className, ...parts.map((part) => make("span", "kk-part", ...prose(part))));
}

function finding({ severity, title, quote, repair }: Finding): HTMLElement {
  const line = !!quote && make("pre", "kk-code", quote);
  const element = make("div", "kk-finding", ...prose(title), line, ...prose(repair));
  element.dataset.severity = severity;
  return element;
}

function table({ title, rows, has_code }: Table): HTMLElement {
  const lines = rows.map((row, n) =>
    make("tr", "", ...row.map((cell) => make(n ? "td" : "th", "", cell))),
  );
  const element = folded(title, make("table", has_code ? "kk-lines" : "", ...lines));
  element.open = has_code;
  return element;
}
