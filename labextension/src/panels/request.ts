// One request as a picture: the warp's lanes, wired to sectors or banks, above the array.
import { withoutBackticks } from "../dom";
import { shape } from "../svg";
import { type Overview, type Window, arrayPart } from "./array";
import {
  BLUE,
  END,
  GREY,
  PINK,
  QUIET,
  QUIET_CHARACTER,
  RED,
  box,
  label,
  outline,
  picture,
  tint,
} from "./pictures";

export interface Request {
  headline: string;
  why: string;
  array: string;
  size: number; // the bytes that each lane moves
  width: number; // the lanes that this warp has
  lanes: { lane: number; offset: number; text: string }[];
  window: Window;
  overview: Overview;
  sectors?: number[];
  sectorBytes?: number;
  banks?: number;
  turns?: { isConflict: boolean; words: { bank: number; lanes: number[] }[] }[];
}

const [LEFT, LANES, LANE_HEIGHT, MEMORY] = [72, 4, 22, 84]; // where things start
const TALLEST_STACK = 200;

interface Memory {
  parts: Node[];
  bottom: number;
  ends: { lane: number; x: number }[]; // of the wires
}

/** Whatever belongs to some lanes names them, so that pointing at one can light the rest. */
function ofLanes(lanes: number[], ...parts: Node[]) {
  return shape("g", { "data-lanes": lanes.join(" ") }, ...parts);
}

export function requestPicture(request: Request): SVGElement {
  const slots = Math.max(request.width, request.banks ?? 0, 16);
  const pitch = slots > 32 ? 17 : 26;
  const width = slots * pitch;
  const colour = request.banks ? PINK : BLUE;
  const memory = (request.banks ? banks : sectors)(request, width);
  const centre = (lane: number) => LEFT + (lane + 0.5) * pitch;

  const lanes = Array.from({ length: request.width }, (_, lane) => {
    const isActive = request.lanes.some((each) => each.lane === lane);
    const look = isActive
      ? { ...tint(colour, 0.3), ...outline(colour) }
      : { ...outline(GREY), "stroke-dasharray": "2 2" };
    const frame = box(centre(lane) - pitch / 2 + 1, LANES, pitch - 2, LANE_HEIGHT, {
      rx: 6,
      ...look,
    });
    const text = { "font-size": pitch < 20 ? 10 : 12, "fill-opacity": isActive ? 1 : 0.5 };
    return ofLanes(
      isActive ? [lane] : [],
      frame,
      label(lane, centre(lane), LANES + LANE_HEIGHT / 2, text),
    );
  });
  const wires = memory.ends.map(({ lane, x }) => {
    const [top, middle] = [LANES + LANE_HEIGHT, (LANES + LANE_HEIGHT + MEMORY) / 2];
    const d = `M${centre(lane)},${top} C${centre(lane)},${middle} ${x},${middle} ${x},${MEMORY}`;
    return ofLanes([lane], shape("path", { d, fill: "none", ...outline(colour, 0.7, 1.3) }));
  });
  const array = arrayPart(request, LEFT, memory.bottom + 26, colour, ofLanes);
  const heading = label("lanes", LEFT - 8, LANES + LANE_HEIGHT / 2, { ...END, ...QUIET });
  const parts = [heading, ...wires, ...lanes, ...memory.parts, ...array.parts];
  const title = withoutBackticks(`${request.headline}. ${request.why}`);
  return picture(title, Math.max(LEFT + width, array.right) + 6, array.bottom + 6, ...parts);
}

/** Each sector is a box, filled where its bytes are used. */
function sectors({ sectors = [], sectorBytes = 1, lanes, size }: Request, width: number): Memory {
  const [pitch, height] = [Math.min(width / sectors.length, width / 4), 26];
  const inner = pitch - (pitch > 12 ? 4 : 1);
  const left = (at: number) => LEFT + at * pitch + (pitch - inner) / 2;
  const parts: Node[] = [label("sectors", LEFT - 8, MEMORY + height / 2, { ...END, ...QUIET })];
  const ends: Memory["ends"] = [];

  sectors.forEach((sector, at) => {
    const start = sector * sectorBytes;
    const inside = lanes.filter(
      ({ offset }) => offset < start + sectorBytes && offset + size > start,
    );
    parts.push(box(left(at), MEMORY, inner, height, tint(GREY, 0.12)));
    for (const offset of new Set(inside.map((each) => each.offset))) {
      const [from, to] = [
        Math.max(offset - start, 0),
        Math.min(offset + size - start, sectorBytes),
      ];
      const [x, span] = [
        left(at) + (inner * from) / sectorBytes,
        (inner * (to - from)) / sectorBytes,
      ];
      const sharing = inside.filter((each) => each.offset === offset).map(({ lane }) => lane);
      const look = { ...tint(BLUE, span > 8 ? 0.45 : 0.9), ...outline(BLUE) };
      parts.push(ofLanes(sharing, box(x, MEMORY, span, height, look)));
      ends.push(...sharing.map((lane) => ({ lane, x: x + span / 2 })));
    }
    parts.push(box(left(at), MEMORY, inner, height, outline("currentColor", 0.85, 1.3)));
    const name = pitch > 120 ? `sector ${sector}` : String(sector);
    const every = Math.ceil((String(sectors.at(-1)).length * QUIET_CHARACTER + 5) / pitch);
    if (at % every === 0)
      parts.push(label(name, left(at) + inner / 2, MEMORY + height + 10, QUIET));
  });
  return { parts, ends, bottom: MEMORY + height + 18 };
}

/** A column for each bank, and a row for each turn that the banks take. */
function banks({ banks = 1, turns = [] }: Request, width: number): Memory {
  const [pitch, head] = [width / banks, 18];
  const height = Math.min(22, TALLEST_STACK / turns.length);
  const [top, stack] = [MEMORY + head, height * turns.length];
  const parts: Node[] = [label("banks", LEFT - 8, MEMORY + head / 2, { ...END, ...QUIET })];
  const ends: Memory["ends"] = [];

  for (let bank = 0; bank < banks; bank++) {
    const x = LEFT + bank * pitch;
    parts.push(box(x + 1, MEMORY, pitch - 2, head + stack + 2, { rx: 3, ...tint(GREY, 0.12) }));
    parts.push(label(bank, x + pitch / 2, MEMORY + head / 2, QUIET));
  }
  turns.forEach(({ isConflict, words }, turn) => {
    const [y, colour] = [top + turn * height, isConflict ? RED : PINK];
    if (height > 12 || turn === 0 || turn === turns.length - 1 || (turn + 1) % 8 === 0) {
      const name = `${isConflict ? "▲ " : ""}turn ${turn + 1}`;
      parts.push(label(name, LEFT - 8, y + height / 2, { ...END, ...QUIET }));
    }
    for (const { bank, lanes } of words) {
      const x = LEFT + bank * pitch;
      const look = { rx: 2, ...tint(colour, isConflict ? 0.5 : 0.3), ...outline(colour) };
      const word = ofLanes(lanes, box(x + 2, y + 1, pitch - 4, height - 2, look));
      const name = lanes.length > 1 ? `×${lanes.length}` : lanes[0];
      if (height > 12) word.append(label(name, x + pitch / 2, y + height / 2, { "font-size": 11 }));
      parts.push(word);
      ends.push(...lanes.map((lane) => ({ lane, x: x + pitch / 2 })));
    }
  });
  return { parts, ends, bottom: top + stack + 2 };
}
