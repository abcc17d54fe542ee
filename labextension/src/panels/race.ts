// A race: two threads on one element.
import { make, withoutBackticks } from "../dom";
import type { Host } from "../host";
import { shape } from "../svg";
import { list, number, record, text } from "../view";
import { pointing } from "./fields";
import {
  AMBER,
  BLUE,
  CHARACTER,
  END,
  GREY,
  QUIET,
  QUIET_CHARACTER,
  RED,
  START,
  box,
  figure,
  label,
  outline,
  picture,
  tint,
} from "./pictures";

const axis = record({ first: number, count: number, at: number, length: number });
const party = record({ who: text, action: text, line: number, text });
const one = record({
  headline: text,
  element: text,
  array: text,
  rows: axis,
  columns: axis,
  parties: list(party),
});
const read = record({ races: list(one) });

const [CELL, CARD, LONGEST, MOST_CELLS] = [34, 46, 52, 16];

export function race(data: unknown, host: Host): HTMLElement {
  return make(
    "div",
    "kk-race",
    ...read(data).races.map((each) => figure("race", drawn(each, host))),
  );
}

function drawn(
  { headline, element, array, rows, columns, parties }: ReturnType<typeof one>,
  host: Host,
) {
  const codes = parties.map(({ line, text }) => {
    const code = text.trim();
    return `line ${line}: ${code.length > LONGEST ? `${code.slice(0, LONGEST - 1)}…` : code}`;
  });
  const longest = Math.max(
    0,
    ...codes.map(({ length }) => length),
    ...parties.map(({ who }) => who.length * 1.1),
  );
  const cardWidth = longest * CHARACTER + 20;
  const [down, across] = [rows, columns].map(({ count }) =>
    Math.max(1, Math.min(count, MOST_CELLS)),
  );
  const height = Math.max(down * CELL + 80, 2 * CARD + 60);
  const [left, top] = [cardWidth + 130, (height - down * CELL) / 2 + 10];
  const [x, y] = [left + (columns.at - columns.first) * CELL, top + (rows.at - rows.first) * CELL];
  const every = Math.ceil((String(columns.first + across).length * QUIET_CHARACTER + 3) / CELL);

  const parts: Node[] = [label(array, left, top - 32, { ...START, "font-weight": "bold" })];
  for (let c = 0; c < across; c++) {
    if (c % every === 0)
      parts.push(label(columns.first + c, left + (c + 0.5) * CELL, top - 10, QUIET));
    for (let r = 0; r < down; r++)
      parts.push(box(left + c * CELL, top + r * CELL, CELL, CELL, outline(GREY, 0.4)));
  }
  for (let r = 0; r < down && rows.length > 1; r++) {
    parts.push(
      label(rows.first + r, left + across * CELL + 8, top + (r + 0.5) * CELL, {
        ...START,
        ...QUIET,
      }),
    );
  }
  parts.push(box(x, y, CELL, CELL, { ...tint(RED, 0.35), ...outline(RED, 1, 2.5) }));
  parts.push(label("✗", x + CELL / 2, y + CELL / 2, { "font-size": 18 }));
  parts.push(
    label(`✗ ${element}`, left + across * CELL, top + down * CELL + 14, {
      ...END,
      "font-weight": "bold",
    }),
  );

  parties.slice(0, 2).forEach(({ who, action }, n) => {
    const [isRead, cardTop] = [action === "read", height / 2 - CARD - 4 + n * (CARD + 28)];
    const [colour, from, to] = [
      isRead ? BLUE : AMBER,
      cardTop + CARD / 2,
      y + (CELL * (1 + 2 * n)) / 4,
    ];
    const d = `M${cardWidth + 2},${from} C${cardWidth + 70},${from} ${left - 60},${to} ${left - 12},${to} H${x - 2}`;
    // An arrow points the way that the value goes.
    const head = isRead ? `M${cardWidth + 2},${from}l10,-5v10z` : `M${x},${to}l-10,-5v10z`;
    const card = shape(
      "g",
      {},
      box(2, cardTop, cardWidth, CARD, {
        rx: 6,
        ...tint(colour, 0.15),
        ...outline(colour, 1, 1.5),
      }),
      label(withoutBackticks(who), 12, cardTop + 14, {
        ...START,
        "font-weight": "bold",
        "font-size": 13,
      }),
      label(codes[n], 12, cardTop + 33, START),
      shape("path", {
        d,
        fill: "none",
        ...outline(colour, 1, 2),
        "stroke-dasharray": isRead ? "6 3" : "none",
      }),
      shape("path", { d: head, fill: colour }),
    );
    parts.push(pointing(card, host, parties[n]));
  });
  const width = left + Math.max(across * CELL + 60, array.length * CHARACTER);
  return picture([headline, ...parties.map(({ who }) => who)].join(" "), width, height, ...parts);
}
