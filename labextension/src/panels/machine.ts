// A kernel's source with its counters, and its PTX and SASS, tied together line by line.
import { hanging } from "../code";
import { copyButton, focusable, make, onKeys, reveal } from "../dom";
import type { Ask, Host } from "../host";
import { list, record, text } from "../view";
import { Asker, offline } from "./asking";
import { type Quote, choice, labelled, row, table } from "./fields";

interface Source {
  headings: string[];
  lines: { line: number; text: string; from: Quote; counts: number[] }[];
}

type Instructions = { text: string; line: number | null }[];

interface Code {
  arch: string;
  figures: { value: string; name: string }[];
  ptx: Instructions;
  sass: Instructions;
  mix: string;
  note: string;
}

const read = record({ kernels: list(text) });

export function machine(data: unknown, host: Host): HTMLElement {
  const [{ kernels }, { ask }] = [read(data), host];
  if (!ask)
    return offline("see the PTX and SASS, the registers and occupancy, and each line's counters");
  const shown = make("div", "", kernelView(0, ask, host));
  const select = choice("Kernel", kernels, (at) =>
    shown.replaceChildren(kernelView(at, ask, host)),
  );
  return make(
    "div",
    "kk-machine",
    kernels.length > 1 && make("div", "kk-fields", labelled("Kernel", select)),
    shown,
  );
}

function kernelView(kernel: number, ask: Ask, host: Host): HTMLElement {
  const [figures, columns] = [make("div", "kk-answer"), make("div", "kk-columns")];
  let [lines, current]: [Source["lines"], number | null] = [[], null];

  /** Each other column scrolls to its first part of that line. */
  function light(line: number | null, from?: Element) {
    current = line;
    for (const column of columns.querySelectorAll<HTMLElement>(".kk-scroll")) {
      column.querySelectorAll(".kk-lit").forEach((part) => part.classList.remove("kk-lit"));
      const parts = column.querySelectorAll(`[data-line="${line ?? "none"}"]`);
      parts.forEach((part) => part.classList.add("kk-lit"));
      if (!parts.length || column === from) continue;
      const across = column.scrollLeft;
      [parts[parts.length - 1], parts[0]].forEach((part) => reveal(part, column, 40));
      column.scrollLeft = across;
    }
    const quote = lines.find((each) => each.line === line)?.from;
    host.point(quote?.line ?? null, quote?.text);
  }

  function column(title: string, content: HTMLElement, tool: HTMLElement): HTMLElement {
    const box = focusable(title, make("div", "kk-scroll", content));
    box.addEventListener("pointermove", ({ target }) => {
      const line = Number((target as Element).closest<HTMLElement>("[data-line]")?.dataset.line);
      if (line && line !== current) light(line, box);
    });
    for (const end of ["pointerleave", "blur"]) box.addEventListener(end, () => host.point(null));
    return make("div", "kk-column", make("div", "kk-headline", make("b", "", title), tool), box);
  }

  function listing(title: string, instructions: Instructions): HTMLElement {
    const parts = instructions.map(({ text, line }) => {
      const part = make("span", "", text, "\n");
      part.dataset.line = String(line ?? "");
      return part;
    });
    const code = make("pre", "kk-assembly", ...parts);
    return column(title, code, copyButton(code));
  }

  const compiler = new Asker<Code>(ask, figures, "Compiling with NVIDIA's tools…", (code) => {
    const cards = code.figures.map(({ value, name }) =>
      make("div", "", make("b", "", value), make("span", "kk-quiet", name)),
    );
    figures.append(
      make("div", "kk-figures", ...cards),
      make("div", "kk-quiet", `${code.mix}. ${code.note}`),
    );
    columns.append(listing("PTX", code.ptx), listing(`SASS for ${code.arch}`, code.sass));
  });
  const reader = new Asker<Source>(ask, columns, "Fetching the source…", (source) => {
    lines = source.lines;
    const counted = sourceTable(source);
    const copy = copyButton(counted, lines.map(({ text }) => `${text}\n`).join(""));
    const element = column("Source, and what each line counted", counted, copy);
    const step = (by: number) => () => {
      const at = lines.findIndex(({ line }) => line === current) + by;
      light(lines[Math.min(Math.max(at, 0), lines.length - 1)].line);
    };
    onKeys(element, { ArrowUp: step(-1), ArrowDown: step(1) });
    columns.append(element);
    compiler.send({ ask: "machine", kernel });
  });
  reader.send({ ask: "source", kernel });
  return make("div", "", reader.status, compiler.status, figures, columns);
}

function sourceTable({ headings, lines }: Source): HTMLElement {
  const rows = lines.map(({ line, text, counts }) => {
    const numbers = counts.map((count) => (count ? count.toLocaleString("en") : ""));
    const element = row(String(line), hanging(text), ...numbers);
    element.dataset.line = String(line);
    return element;
  });
  return table("kk-counted", ["line", "", ...headings], rows);
}
