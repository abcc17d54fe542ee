// Reads what kernelkit/notebook/saved_form.py writes. It may be older or newer than this code, or
// edited by anyone: a field that is unknown is ignored, and one that is missing or odd is empty.

export const MIME = "application/vnd.kernelkit.view+json";
export const VERSION = 1;

type Reader<T> = (value: unknown) => T;

const anything: Reader<unknown> = (value) => value;
export const text: Reader<string> = (value) => (typeof value === "string" ? value : "");
export const number: Reader<number> = (value) => (Number.isFinite(value) ? Number(value) : 0);
const flag: Reader<boolean> = (value) => value === true;
export const words: Reader<string[]> = (value) => text(value).split(" ").filter(Boolean);

export function list<T>(item: Reader<T>): Reader<T[]> {
  return (value) => (Array.isArray(value) ? value.map(item) : []);
}

function optional<T>(read: Reader<T>): Reader<T | null> {
  return (value) => (value ? read(value) : null);
}

export function record<T>(fields: { [Name in keyof T]: Reader<T[Name]> }): Reader<T> {
  const readers = Object.entries<Reader<unknown>>(fields);
  return (value) =>
    Object.fromEntries(readers.map(([name, read]) => [name, read(Object(value)[name])])) as T;
}

export const drawing = record({ width: number, height: number, deflated: text });
const graph = record({ title: text, drawing: number });

// A statement is known by its origin, which it keeps from step to step.
const step = record({
  name: text,
  applied: flag,
  summary: text,
  detail: text,
  graphs: list(graph),
  diff: text,
  numbers: list(text),
  cost: list(text),
  blamed: flag,
  added: words,
  removed: words,
  changed: words,
});

const lowering = record({
  name: text,
  steps: list(step),
  opened: number,
  headings: list(text),
  folds: list(record({ start: number, stop: number, name: text, summary: text })),
  roofline: optional(graph),
  drawings: list(drawing),
  source: text,
  origins: words, // one for each line of the source
  quotes: list(record({ line: number, text, origins: words })), // the user's lines
});

const finding = record({ severity: text, title: text, quote: text, repair: text });
const table = record({ title: text, rows: list(list(text)), is_open: flag, has_code: flag });
const panel = record({ kind: text, title: text, data: anything, open: flag });
const mark = record({
  severity: text,
  message: text,
  line: number,
  text,
  start: number,
  end: number,
});

export const readView = record({
  version: number,
  status: text,
  verdict: text,
  where: text,
  facts: list(text),
  findings: list(finding),
  lowerings: list(lowering),
  tables: list(table),
  notes: list(text),
  marks: list(mark),
  panels: list(panel),
  live: text, // names this output to the kernel that made it
});

export type Drawing = ReturnType<typeof drawing>;
export type Graph = ReturnType<typeof graph>;
export type Step = ReturnType<typeof step>;
export type Lowering = ReturnType<typeof lowering>;
export type Finding = ReturnType<typeof finding>;
export type Table = ReturnType<typeof table>;
export type Panel = ReturnType<typeof panel>;
export type Mark = ReturnType<typeof mark>;
export type View = ReturnType<typeof readView>;
