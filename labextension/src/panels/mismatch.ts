// Where a result is wrong.
import { make } from "../dom";
import { shape } from "../svg";
import { list, number, record, text, words } from "../view";
import { row, table } from "./fields";
import {
  CHARACTER,
  END,
  GREY,
  QUIET,
  RED,
  START,
  box,
  figure,
  label,
  outline,
  picture,
  tint,
} from "./pictures";

const one = record({
  headline: text,
  array: text,
  axes: number,
  height: number,
  width: number,
  cellHeight: number,
  cellWidth: number,
  map: words, // a word for each row: `.` is right, `#` is wrong, and `+` is partly wrong
  examples: list(record({ element: text, actual: text, expected: text })),
});
const read = record({ maps: list(one) });

const [LEFT, TOP, SIDE, MOST_CELLS] = [64, 44, 320, 128];

export function mismatch(data: unknown): HTMLElement {
  const shown = read(data).maps.map((each) => {
    const rows = each.examples.map(({ element, actual, expected }) =>
      row(make("code", "", element), actual, expected),
    );
    const examples = table("kk-numbers", ["for example", "is", "should be"], rows);
    return make("div", "kk-mismatch", figure("wrong", drawn(each)), examples);
  });
  return make("div", "", ...shown);
}

function drawn(wrong: ReturnType<typeof one>) {
  const lines = wrong.map.slice(0, MOST_CELLS).map((line) => line.slice(0, MOST_CELLS));
  const [down, across] = [lines.length || 1, lines[0]?.length || 1];
  const cell = Math.min(24, Math.floor(((down > 1 ? 1 : 2) * SIDE) / Math.max(down, across)));
  const high = down > 1 ? cell : 24;
  const [width, height] = [across * cell, down * high];

  // A cell that is partly wrong is half filled.
  const marks: Record<string, string> = {
    "#": `h${cell}v${high}h${-cell}z`,
    "+": `h${cell}l${-cell},${high}z`,
  };
  const d = lines.flatMap((line, r) =>
    [...line].map((sign, c) =>
      marks[sign] ? `M${LEFT + c * cell},${TOP + r * high}${marks[sign]}` : "",
    ),
  );
  const rules = [
    ...Array.from({ length: across }, (_, c) => `M${LEFT + c * cell},${TOP}v${height}`),
    ...Array.from({ length: down }, (_, r) => `M${LEFT},${TOP + r * high}h${width}`),
  ];
  const ticks = (count: number, pitch: number, room: number) => {
    const step = 2 ** Math.max(0, Math.ceil(Math.log2(room / pitch)));
    return Array.from({ length: Math.ceil(count / step) }, (_, n) => n * step);
  };
  const isSummary = wrong.cellHeight * wrong.cellWidth > 1;
  const key = [
    `Filled: wrong.${isSummary ? " Half filled: partly wrong." : ""} Empty: right.`,
    isSummary ? `A cell covers ${wrong.cellHeight} × ${wrong.cellWidth} elements.` : "",
    wrong.axes > 2 ? "The last axis runs across, and all the others down." : "",
  ].filter(Boolean);
  return picture(
    wrong.headline,
    LEFT + Math.max(width + 30, ...[wrong.array, ...key].map(({ length }) => length * CHARACTER)),
    TOP + height + 12 + 16 * key.length,
    label(wrong.array, LEFT, 12, { ...START, "font-weight": "bold" }),
    box(LEFT, TOP, width, height, { ...tint(GREY, 0.08), ...outline(GREY) }),
    shape("path", { d: d.join(""), fill: RED }),
    shape("path", { d: rules.join(""), ...outline(GREY, cell > 6 ? 0.3 : 0.12) }),
    ...ticks(across, cell, 8 * String(wrong.width).length + 12).map((c) =>
      label(c * wrong.cellWidth, LEFT + (c + 0.5) * cell, TOP - 9, QUIET),
    ),
    ...ticks(down > 1 ? down : 0, high, 22).map((r) =>
      label(r * wrong.cellHeight, LEFT - 6, TOP + (r + 0.5) * high, { ...END, ...QUIET }),
    ),
    ...key.map((line, n) => label(line, LEFT, TOP + height + 14 + 16 * n, { ...START, ...QUIET })),
  );
}
