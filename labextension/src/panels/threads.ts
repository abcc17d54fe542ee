// Threads on memory: choose a launch, a block, a warp, a phase and an access.
import { button, focusable, make, onKeys, prose } from "../dom";
import type { Host } from "../host";
import { list, record, text } from "../view";
import { Asker, offline } from "./asking";
import { Counter, type Quote, choice, labelled, pointing } from "./fields";
import { type Request, requestPicture } from "./request";
import { saveButton } from "./pictures";

interface Site {
  site: number;
  from: Quote;
  code: string;
  action: string;
  space: string;
  turns: number;
  cost: string;
  waste: number;
}

interface Answer {
  grid: number[];
  block: number[];
  warp: number;
  warps: number;
  phase: number;
  phases: number;
  sites: Site[];
  note: string;
  site?: number;
  turn?: number;
  request?: Request;
}

const read = record({ launches: list(text), note: text });
const HINT = "Point at a lane, or focus the picture and use ← and →.";

export function threads(data: unknown, host: Host): HTMLElement {
  const { launches, note } = read(data);
  const remark = !!note && make("p", "kk-quiet", note);
  if (!launches.length) return make("div", "kk-threads", remark);
  if (!host.ask)
    return offline("see each warp's lanes on the arrays, with their sectors and banks");

  let site: number | undefined;
  const blocks = [..."xyz"].map((axis) => new Counter(`Block ${axis}`, 0, update));
  const [warp, phase] = [
    new Counter("Warp", 0, update),
    new Counter("Phase", 1, () => choose(site)),
  ];
  const turn = new Counter("Repeat", 1, update);
  const launch = choice("Launch", launches, () => choose(undefined));
  const where = make("div", "kk-quiet");
  const sites = Object.assign(make("div", "kk-sites"), { role: "group", ariaLabel: "Accesses" });
  const shown = make("div", "");
  const view = make("div", "kk-answer", where, sites, shown);
  const asker = new Asker<Answer>(host.ask, view, "Running the block again, on copies…", show);

  function update() {
    const place = { block: blocks.map(({ value }) => value), warp: warp.value, phase: phase.value };
    asker.send({ ask: "threads", launch: launch.selectedIndex, ...place, site, turn: turn.value });
  }

  function choose(chosen: number | undefined) {
    site = chosen;
    turn.set(0, 1);
    update();
  }

  function show(answer: Answer) {
    site = answer.site;
    blocks.forEach((counter, axis) => counter.set(answer.block[axis], answer.grid[axis]));
    warp.set(answer.warp, answer.warps);
    phase.set(answer.phase, answer.phases);
    turn.set(answer.turn ?? 0, answer.sites.find((each) => each.site === site)?.turns ?? 1);
    where.textContent = `${heading(answer)} ${answer.note}`;
    const hadFocus = sites.contains(document.activeElement);
    const buttons = answer.sites.map(siteButton);
    sites.replaceChildren(...buttons);
    const current = buttons.find(({ tabIndex }) => tabIndex === 0);
    if (current) sites.scrollTop = current.offsetTop - sites.clientHeight / 2;
    if (hadFocus) current?.focus({ preventScroll: true });
    shown.replaceChildren(...(answer.request ? [requestView(answer.request)] : []));
  }

  function siteButton(each: Site, at: number, all: Site[]) {
    const element = button(
      "kk-site",
      () => choose(each.site),
      make("span", "kk-quiet", each.from ? `line ${each.from.line}` : ""),
      make("span", "", `${each.space} ${each.action}`),
      make("span", each.waste ? "kk-wasteful" : "", `${each.waste ? "▲ " : ""}${each.cost}`),
      make("span", "kk-quiet", each.turns > 1 ? `${each.turns.toLocaleString("en")} times` : ""),
      Object.assign(make("code", "", each.code), { title: each.code }),
    );
    Object.assign(element, {
      ariaPressed: String(each.site === site),
      tabIndex: each.site === site ? 0 : -1,
    });
    const go = (to: number) => () => choose((all[to] ?? each).site);
    onKeys(element, {
      ArrowUp: go(at - 1),
      ArrowDown: go(at + 1),
      Home: go(0),
      End: go(all.length - 1),
    });
    return pointing(element, host, each.from);
  }

  update();
  const counters = [...blocks, warp, phase, turn].map(({ element }) => element);
  const bar = make(
    "div",
    "kk-fields",
    launches.length > 1 && labelled("Launch", launch),
    ...counters,
  );
  return make("div", "kk-threads", bar, asker.status, view, remark);
}

function heading({ warp, phase, phases, sites }: Answer): string {
  const [first, last] = ["before the first barrier", "after the last barrier"];
  const when = !phase
    ? first
    : phase === phases - 1
      ? last
      : `between barriers ${phase} and ${phase + 1}`;
  const during = phases > 1 ? ` ${when}` : "";
  return sites.length
    ? `The accesses of warp ${warp}${during}:`
    : `Warp ${warp} touches no memory${during}.`;
}

function requestView(request: Request): HTMLElement {
  const svg = requestPicture(request);
  const readout = Object.assign(make("div", "kk-readout", HINT), { ariaLive: "polite" });
  const stage = focusable("Lanes", make("div", "kk-picture", svg));
  const lanesOf = (element?: Element | null) =>
    element?.getAttribute("data-lanes")?.split(" ") ?? [];
  let current = -1;

  function light(at: number) {
    current = at;
    const lane = request.lanes[at];
    for (const part of svg.querySelectorAll("[data-lanes]")) {
      part.classList.toggle("kk-lane", lanesOf(part).includes(String(lane?.lane)));
    }
    readout.replaceChildren(make("span", "", ...prose(lane?.text ?? HINT)));
  }

  const move = (to: number) => light((to + request.lanes.length) % request.lanes.length);
  onKeys(stage, {
    ArrowLeft: () => move(Math.max(current, 0) - 1),
    ArrowRight: () => move(current + 1),
    Home: () => move(0),
    End: () => move(-1),
  });
  svg.addEventListener("pointerover", ({ target }) => {
    const [first] = lanesOf((target as Element).closest("[data-lanes]"));
    if (first) light(request.lanes.findIndex(({ lane }) => String(lane) === first));
  });
  svg.addEventListener("pointerleave", () => light(-1));

  const headline = make(
    "div",
    "kk-headline",
    make("b", "", ...prose(request.headline)),
    saveButton("threads", svg),
  );
  return make("div", "", headline, make("div", "", request.why), readout, stage);
}
