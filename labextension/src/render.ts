// The one renderer: from a view to its elements. It needs no kernel.
import { folded, make, prose } from "./dom";
import { stepper } from "./stepper";
import type { Finding, Table, View } from "./view";

export function render(view: View): HTMLElement {
  // A fault takes the place of the steps, and of several lowerings only the last is open.
  const lowerings = view.lowerings.map((lowering, n, all) => {
    if (all.length === 1 && view.status !== "failed") return stepper(lowering);
    const details = folded(`Steps of ${lowering.name}`, stepper(lowering));
    details.open = view.status !== "failed" && n === all.length - 1;
    return details;
  });
  return make(
    "div",
    "kk-report",
    !!view.verdict && make("div", `kk-verdict kk-${view.status}`, ...prose(view.verdict)),
    !!view.where && make("div", "kk-quiet", view.where),
    ...view.facts.map((fact) => make("div", "", ...prose(fact))),
    ...view.findings.map(finding),
    ...lowerings,
    ...view.tables.map(table),
    ...view.notes.map((note) => make("div", "kk-quiet", ...prose(note))),
  );
}

function finding({ severity, title, quote, repair }: Finding): HTMLElement {
  const line = !!quote && make("pre", "kk-code", quote);
  return make("div", `kk-finding kk-${severity}`, ...prose(title), line, ...prose(repair));
}

function table({ title, rows, is_open, has_code }: Table): HTMLElement {
  const lines = rows.map((row, n) =>
    make("tr", "", ...row.map((cell) => make(n ? "td" : "th", "", cell))),
  );
  const details = folded(title, make("table", has_code ? "kk-lines" : "", ...lines));
  details.open = is_open;
  return details;
}
