// Two settings side by side: A is kept, and B follows the controls.
import { hanging } from "../code";
import { focusable, make, withoutBackticks } from "../dom";
import { row, table } from "./fields";

export interface Comparison {
  flags: string;
  againstFlags: string;
  counters: { name: string; numbers: (number | null)[]; texts: string[]; counted?: string }[];
  steps: { name: string; applied: boolean[]; summaries: string[] }[];
  source: { isSame: boolean; left: string[]; right: string[] }[];
}

const CONTEXT = 3;

export function counters({ counters }: Comparison): HTMLElement {
  const wasRun = counters.some(({ counted }) => counted);
  const rows = counters.map(({ name, numbers: [a, b], texts, counted }) =>
    row(name, ...texts, change(a, b), ...(wasRun ? [counted ?? ""] : [])),
  );
  return table(
    "kk-numbers",
    ["by the model", "A", "B", "B against A", ...(wasRun ? ["B, as emulated"] : [])],
    rows,
  );
}

function change(a: number | null, b: number | null): HTMLElement | string {
  if (a === null || b === null) return "";
  if (a === b) return make("span", "kk-quiet", "the same");
  const ratio = Math.max(a, b) / Math.min(a, b);
  const percent = `${Math.round((100 * Math.abs(b - a)) / a) || "<1"}%`;
  const size = ratio < 2 ? percent : `${Number(ratio.toPrecision(3)).toLocaleString("en")}×`;
  if (b < a) return make("b", "", b ? `▼ ${size} less` : "▼ none left");
  return make("b", "", a ? `▲ ${size} more` : "▲ new");
}

export function steps({ steps }: Comparison): HTMLElement {
  const rows = steps
    .filter(({ applied }) => applied.includes(true))
    .map(({ name, applied, summaries }) => {
      const differs = summaries[0] !== summaries[1];
      const sides = summaries.map((summary, n) =>
        make(
          "span",
          applied[n] ? "" : "kk-quiet",
          `${applied[n] ? "✓" : "–"} ${withoutBackticks(summary)}`,
        ),
      );
      const element = row(differs ? "≠" : "", make("code", "", name), ...sides);
      element.classList.toggle("kk-differs", differs);
      return element;
    });
  return table("kk-step-pairs", ["", "step", "A", "B"], rows);
}

export function source({ source }: Comparison): HTMLElement {
  if (source.every(({ isSame }) => isSame))
    return make("p", "kk-quiet", "A and B have the same source.");
  const side = (sign: string, line?: string) =>
    line === undefined
      ? make("td", "")
      : make(
          "td",
          sign === "−" ? "kk-gone" : sign === "+" ? "kk-new" : "",
          hanging(line, `${sign} `),
        );
  const runs = source.map(({ isSame, left, right }) => {
    const pairs = Array.from({ length: Math.max(left.length, right.length) }, (_, n) =>
      make("tr", "", side(isSame ? " " : "−", left[n]), side(isSame ? " " : "+", right[n])),
    );
    const hidden = pairs.length - 2 * CONTEXT;
    if (isSame && hidden > 1)
      pairs.splice(
        CONTEXT,
        hidden,
        make("tr", "kk-quiet", make("td", "", `… ${hidden} lines alike`), make("td", "")),
      );
    return pairs;
  });
  const box = make("div", "kk-scroll", table("kk-sides", ["A", "B"], runs.flat()));
  // Helpers come before the kernels, and tell little.
  const at = source.findIndex(({ left }) => left.some((line) => /^@\w+\.jit/.test(line)));
  requestAnimationFrame(() => (box.scrollTop = (runs[at]?.at(-1)?.offsetTop ?? 0) - 90));
  return focusable("The two sources", box);
}
