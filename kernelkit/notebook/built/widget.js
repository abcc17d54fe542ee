/* Built by `npm run build` in labextension/. Sources: 1cfd7654d682e7ae0d099860a2ed207f7ba7cda0ce78cdab25965d8d9993fb9f */

// src/dom.ts
function make(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...children.filter((child) => child !== false));
  return element;
}
function button(className, action, ...children) {
  const element = make("button", className, ...children);
  element.type = "button";
  element.addEventListener("click", action);
  return element;
}
function folded(summary, ...children) {
  return make("details", "", make("summary", "", summary), ...children);
}
function prose(text) {
  return text.split(/`([^`\n]+)`/).map((part, n) => n % 2 ? make("code", "", part) : part);
}

// src/stepper.ts
var SMALLEST_SCALE = 0.72;
function stepper(lowering) {
  const { steps, source, headings, folds, roofline } = lowering;
  const stops = steps.map((step) => ({ ...step, content: () => stepPanel(step) }));
  const last = { name: "source", applied: true, summary: "the generated code", numbers: [] };
  const all = [...stops, ...source.length ? [{ ...last, content: () => sourcePanel(source) }] : []];
  let current = 0;
  const rows = all.map((stop, n) => {
    const kind = stop.applied ? "kk-step" : "kk-step kk-declined";
    const row = button(kind, () => open(n), ...cells(stop.name, stop.summary, stop.numbers));
    row.role = "tab";
    return row;
  });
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
  const previous = button("kk-button", () => open(beyondFolds(current - 1, -1)), "\u2039 Previous");
  const next = button("kk-button", () => open(beyondFolds(current + 1, 1)), "Next \u203A");
  const position = make("span", "kk-position");
  const panel = make("div", "kk-panel");
  panel.role = "tabpanel";
  function beyondFolds(n, direction) {
    let next2 = n;
    while (rows[next2]?.hidden) next2 += direction;
    return rows[next2] ? next2 : n;
  }
  function open(n) {
    current = Math.max(0, Math.min(all.length - 1, n));
    rows.forEach((row, m) => {
      row.ariaSelected = String(m === current);
      row.tabIndex = m === current ? 0 : -1;
    });
    folds.forEach(({ start, stop }, n2) => {
      const isUnfolded = start <= current && current < stop;
      covers[n2].hidden = isUnfolded;
      for (const row of rows.slice(start, stop)) row.hidden = !isUnfolded;
    });
    previous.ariaDisabled = String(current === 0);
    next.ariaDisabled = String(current === all.length - 1);
    position.textContent = panel.ariaLabel = `${current + 1} of ${all.length}: ${all[current].name}`;
    panel.replaceChildren(...all[current].content());
  }
  function onKey(event) {
    const [back, on] = [beyondFolds(current - 1, -1), beyondFolds(current + 1, 1)];
    const keys = { ArrowLeft: back, ArrowUp: back, ArrowRight: on, ArrowDown: on, Home: 0 };
    const target = { ...keys, End: all.length }[event.key];
    if (target === void 0 || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    event.stopPropagation();
    open(target);
    rows[current].focus();
  }
  const bar = make("div", "kk-bar", previous, next, position);
  for (const controls of [list, bar]) {
    controls.dataset.lmSuppressShortcuts = "true";
    controls.addEventListener("keydown", onKey);
  }
  open(lowering.opened);
  const plot = !!roofline && folded(roofline.title, make("div", "kk-plot", picture(roofline)));
  return make("div", "", make("div", "kk-stepper", list, bar, panel), plot);
}
function cells(name, summary, numbers) {
  const shown = numbers.some(Boolean) ? numbers : [];
  return [
    make("span", "kk-name", name),
    make("span", shown.length ? "" : "kk-wide", ...prose(summary)),
    ...shown.map((number) => make("span", "kk-figure", number))
  ];
}
function stepPanel(step) {
  const parts = [];
  if (step.detail) parts.push(make("div", "kk-reason", ...prose(step.detail)));
  if (step.cost.length) parts.push(make("div", "kk-cost", step.cost.join("\n")));
  parts.push(make("div", "kk-graphs", ...step.graphs.map(graph)));
  if (step.diff.length) {
    const tags = { "+": "ins", "-": "del" };
    const lines = step.diff.map((line) => make(tags[line[0]] ?? "span", "", line + "\n"));
    parts.push(folded("The change as text", make("pre", "kk-code kk-diff", ...lines)));
  }
  return parts;
}
function picture({ svg, width }) {
  const element = new DOMParser().parseFromString(svg, "image/svg+xml").documentElement;
  element.style.minWidth = `${width * SMALLEST_SCALE}px`;
  return element;
}
function graph(shown) {
  const { title, width } = shown;
  const figure = make("figure", "", make("figcaption", "", title), make("div", "", picture(shown)));
  figure.style.flex = `${width} 1 ${width * SMALLEST_SCALE}px`;
  return figure;
}
function sourcePanel(source) {
  const tokens = source.map(([kind, text]) => kind ? make("span", `kk-${kind}`, text) : text);
  const code = make("pre", "kk-code kk-source", ...tokens);
  const copy = button("kk-button kk-copy", () => void copied(), "Copy");
  async function copied() {
    try {
      await navigator.clipboard.writeText(source.map(([, text]) => text).join(""));
      copy.textContent = "Copied";
    } catch {
      getSelection()?.selectAllChildren(code);
      copy.textContent = "Selected: now press Ctrl-C";
    }
  }
  return [copy, code];
}

// src/render.ts
function render(view) {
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
    ...view.notes.map((note) => make("div", "kk-quiet", ...prose(note)))
  );
}
function finding({ severity, title, quote, repair }) {
  const line = !!quote && make("pre", "kk-code", quote);
  return make("div", `kk-finding kk-${severity}`, ...prose(title), line, ...prose(repair));
}
function table({ title, rows, is_open, has_code }) {
  const lines = rows.map(
    (row, n) => make("tr", "", ...row.map((cell) => make(n ? "td" : "th", "", cell)))
  );
  const details = folded(title, make("table", has_code ? "kk-lines" : "", ...lines));
  details.open = is_open;
  return details;
}

// src/widget.ts
var widget_default = {
  render({ model, el }) {
    el.append(render(model.get("view")));
  }
};
export {
  widget_default as default
};
