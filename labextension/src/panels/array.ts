// The part of an array that a warp touches, and where in the whole array that is.
import { shape } from "../svg";
import type { Request } from "./request";
import {
  CHARACTER,
  END,
  GREY,
  QUIET,
  QUIET_CHARACTER,
  START,
  box,
  label,
  outline,
  tint,
} from "./pictures";

interface Line {
  at: number;
  label: string;
}

export interface Window {
  rows: Line[];
  columns: Line[];
  height: number;
  width: number;
  units: (number | null)[][]; // each cell's sector, or its word of shared memory
  touches: { lane: number; row: number; column: number }[];
}

export interface Overview {
  map: string;
  height: number;
  width: number;
}

const [GAP, OVERVIEW] = [14, 128];

/** Where each line starts. A gap stands for those that are left out. */
function placed(lines: Line[], length: number, start: number, pitch: number) {
  const [starts, gaps]: number[][] = [[], []];
  let [end, next] = [start, 0];
  for (const { at } of [...lines, { at: length }]) {
    if (at > next) {
      gaps.push(end + GAP / 2);
      end += GAP;
    }
    starts.push(end);
    [end, next] = [end + pitch, at + 1];
  }
  return { starts, gaps, end: end - pitch };
}

export function arrayPart(
  request: Request,
  margin: number,
  top: number,
  colour: string,
  ofLanes: (lanes: number[], ...parts: Node[]) => SVGElement,
) {
  const { rows, columns, units, touches, ...whole } = request.window;
  const [wide, high] = [26, rows.length > 16 ? 15 : 22];
  const left = Math.max(margin, ...rows.map((row) => row.label.length * CHARACTER + 10));
  const xs = placed(columns, whole.width, left, wide);
  const ys = placed(rows, whole.height, top + 30, high);
  const every = Math.ceil(
    (Math.max(...columns.map((each) => each.label.length)) * QUIET_CHARACTER + 8) / wide,
  );
  const key = request.banks
    ? "Filled cells name their lane; pale numbers are banks."
    : "Filled cells name their lane; each frame is a sector that moves.";
  const caption = label(request.array, left, top, { ...START, "font-weight": "bold" });
  caption.append(shape("tspan", { dx: 14, "font-weight": "normal", ...QUIET }, key));
  const parts: Node[] = [
    caption,
    ...columns.flatMap((each, c) =>
      c % every ? [] : label(each.label, xs.starts[c] + wide / 2, top + 21, QUIET),
    ),
    ...rows.map((each, r) =>
      label(each.label, left - 8, ys.starts[r] + high / 2, { ...END, ...QUIET }),
    ),
    ...xs.gaps.map((x) => label("⋯", x, ys.starts[0] + high / 2, QUIET)),
    ...ys.gaps.map((y) => label("⋮", xs.starts[0] + wide / 2, y, QUIET)),
  ];

  const [touched, frames]: [Node[], string[]] = [[], []];
  units.forEach((line, r) =>
    line.forEach((unit, c) => {
      if (unit === null) return;
      const [x, y] = [xs.starts[c], ys.starts[r]];
      const lanes = touches
        .filter(({ row, column }) => row === r && column === c)
        .map(({ lane }) => lane);
      const moves = request.sectors?.includes(unit);
      parts.push(box(x, y, wide, high, { ...(moves && tint(GREY, 0.18)), ...outline(GREY, 0.3) }));
      if (lanes.length) {
        const name = label(
          lanes.length > 1 ? `×${lanes.length}` : lanes[0],
          x + wide / 2,
          y + high / 2,
        );
        name.setAttribute("font-weight", "bold");
        touched.push(
          ofLanes(lanes, box(x, y, wide, high, { ...tint(colour, 0.4), ...outline(colour) }), name),
        );
      } else if (request.banks) {
        parts.push(
          label(unit % request.banks, x + wide / 2, y + high / 2, {
            "font-size": 10,
            "fill-opacity": 0.4,
          }),
        );
      }
      if (!moves) return;
      if (line[c - 1] !== unit) frames.push(`M${x},${y}v${high}`);
      if (line[c + 1] !== unit) frames.push(`M${x + wide},${y}v${high}`);
      if (units[r - 1]?.[c] !== unit) frames.push(`M${x},${y}h${wide}`);
      if (units[r + 1]?.[c] !== unit) frames.push(`M${x},${y + high}h${wide}`);
    }),
  );
  parts.push(...touched, shape("path", { d: frames.join(""), ...outline("currentColor", 0.9, 2) }));

  const captionEnd = left + (request.array.length + key.length) * CHARACTER;
  if (!xs.gaps.length && !ys.gaps.length)
    return { parts, right: Math.max(xs.end, captionEnd), bottom: ys.end };
  const isBeside = request.overview.height > 1;
  const map = overview(
    request.overview,
    isBeside ? xs.end + 24 : left,
    isBeside ? top + 30 : ys.end + 26,
    colour,
  );
  return {
    parts: [...parts, ...map.parts],
    right: Math.max(xs.end, captionEnd, map.right),
    bottom: Math.max(ys.end, map.bottom),
  };
}

function overview({ map, height, width }: Overview, x: number, y: number, colour: string) {
  const lines = map.split(" ");
  const squashed = (side: number) => Math.max(12, (OVERVIEW * side) / Math.max(width, height));
  const [across, down] = height > 1 ? [squashed(width), squashed(height)] : [5 * OVERVIEW, 12];
  const [wide, high] = [across / lines[0].length, down / lines.length];
  const looks: Record<string, object> = { "#": tint(colour, 1), "+": tint(GREY, 0.45) };
  const cells = lines.flatMap((line, r) =>
    [...line].flatMap((sign, c) =>
      sign in looks ? box(x + c * wide, y + r * high, wide, high, { ...looks[sign] }) : [],
    ),
  );
  const key = ["solid: this warp", "pale: its block"];
  const parts = [
    label("the whole array", x, y - 9, { ...START, ...QUIET }),
    shape("g", { "shape-rendering": "crispEdges" }, ...cells),
    box(x, y, across, down, outline(GREY)),
    ...key.map((words, n) => label(words, x, y + down + 11 + 14 * n, { ...START, ...QUIET })),
  ];
  return { parts, right: x + Math.max(across, OVERVIEW), bottom: y + down + 32 };
}
