// The times that were measured, as bars.
import { make, prose, withoutBackticks } from "../dom";
import { list, number, record, text } from "../view";
import {
  BLUE,
  CHARACTER,
  END,
  GREY,
  QUIET,
  START,
  box,
  figure,
  label,
  outline,
  picture,
  tint,
} from "./pictures";

const bar = record({ name: text, kind: text, where: text, seconds: number, text });
const read = record({ bars: list(bar), notes: list(text) });

const [LONGEST_BAR, LONGEST_NAME, PITCH] = [360, 44, 30];

export function timing(data: unknown): HTMLElement {
  const { bars, notes } = read(data);
  // Compiling happens once, and would dwarf the rest.
  const longest = Math.max(
    1e-9,
    ...bars.filter(({ kind }) => kind !== "once").map(({ seconds }) => seconds),
  );
  const names = bars.map(({ name }) =>
    name.length > LONGEST_NAME ? `${name.slice(0, LONGEST_NAME)}…` : name,
  );
  const left = Math.max(0, ...names.map(({ length }) => length)) * CHARACTER + 14;
  const parts = bars.flatMap(({ kind, where, seconds, text }, n) => {
    const y = (n + 0.5) * PITCH;
    const length = kind === "once" ? 0 : Math.max(2, (LONGEST_BAR * seconds) / longest);
    const look =
      kind === "emulator"
        ? { ...outline(GREY), "stroke-dasharray": "4 3" }
        : tint(kind === "gpu" ? BLUE : GREY, 0.8);
    return [
      label(withoutBackticks(names[n]), left - 10, y, END),
      box(left, y - 9, length, 18, look),
      label(text, left + length + 8, y, { ...START, "font-weight": "bold" }),
      label(where, left + length + 18 + text.length * CHARACTER, y, { ...START, ...QUIET }),
    ];
  });
  const right =
    Math.max(0, ...bars.map(({ where, text }) => where.length + text.length)) * CHARACTER + 20;
  const title = bars.map(({ name, text, where }) => `${name}: ${text}, ${where}.`).join(" ");
  const svg = picture(title, left + LONGEST_BAR + right, bars.length * PITCH, ...parts);
  return make(
    "div",
    "kk-timing",
    figure("timing", svg),
    ...notes.map((note) => make("div", "kk-quiet", ...prose(note))),
  );
}
