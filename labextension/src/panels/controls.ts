// Switch passes and change sizes. The kernel lowers again, and leaves the notebook alone.
import { button, copyButton, make, withoutBackticks } from "../dom";
import type { Ask, Host } from "../host";
import { type Tab, tabs } from "../tabs";
import { list, record, text, words } from "../view";
import type { Panels } from ".";
import { Asker, offline } from "./asking";
import * as comparison from "./comparison";
import { choice, labelled } from "./fields";

interface Answer extends comparison.Comparison {
  view: { verdict: string; status: string };
  panels: { kind: string; title: string; data: unknown }[];
}

const lowering = record({
  name: text,
  passes: words,
  skip: text,
  tile: text,
  block: text,
  reduce: text,
});
const read = record({ lowerings: list(lowering), strategies: words });

export function controls(data: unknown, host: Host, panels: Panels): HTMLElement {
  const [{ lowerings, strategies }, { ask }] = [read(data), host];
  if (!ask) return offline("switch passes on and off, change the tile and the block, and compare");
  const built = (at: number) => form(at, lowerings[at], strategies, { ...host, ask }, panels);
  const shown = make("div", "", built(lowerings.length - 1));
  const names = lowerings.map(({ name }, at) => `${at + 1}: ${name}`);
  const select = choice("Compiled code", names, (at) => shown.replaceChildren(built(at)));
  select.selectedIndex = lowerings.length - 1;
  return make(
    "div",
    "kk-controls",
    names.length > 1 && make("div", "kk-fields", labelled("Compiled code", select)),
    shown,
  );
}

function form(
  at: number,
  own: ReturnType<typeof lowering>,
  strategies: string[],
  host: Host & { ask: Ask },
  panels: Panels,
) {
  const input = (type: string) =>
    Object.assign(make("input", ""), { type, spellcheck: false, size: 9 });
  const passes = own.passes.map((name) => ({ name, box: input("checkbox") }));
  const [tile, block, run] = [input("text"), input("text"), input("checkbox")];
  const reduce = choice("Reduce", strategies, update);
  const [flags, againstFlags] = [make("code", "kk-flags"), make("code", "")];
  const [results, verdict] = [make("div", ""), make("div", "kk-verdict")];
  const keep = button("kk-button", keepAsA, "Keep as A");
  const sides = make(
    "div",
    "kk-settings",
    ...[make("b", "", "A"), make("span", "", againstFlags)],
    ...[make("b", "", "B"), make("span", "kk-fields", flags, copyButton(flags), keep)],
  );
  const view = make("div", "kk-answer", sides, verdict, results);
  const asker = new Asker<Answer>(host.ask, view, "Lowering again…", show);
  let against: object | undefined; // the settings of A, unless they are the run's own
  let trial: object; // those of B

  function settings() {
    const skip = passes.filter(({ box }) => !box.checked).map(({ name }) => name);
    return {
      lowering: at,
      skip: skip.join(),
      tile: tile.value,
      block: block.value,
      reduce: reduce.value,
    };
  }

  function update() {
    trial = { ...settings(), run: run.checked };
    asker.send({ ask: "settings", trial, against });
  }

  function keepAsA() {
    against = settings();
    update();
  }

  function reset() {
    passes.forEach(({ name, box }) => (box.checked = !own.skip.split(",").includes(name)));
    [tile.value, block.value, reduce.value] = [own.tile, own.block, own.reduce];
    against = undefined;
    update();
  }

  function show(answer: Answer) {
    [flags.textContent, againstFlags.textContent] = [answer.flags, answer.againstFlags];
    verdict.textContent = run.checked ? `B: ${withoutBackticks(answer.view.verdict)}` : "";
    verdict.dataset.status = answer.view.status;
    passes.forEach(({ box }, n) =>
      box.parentElement?.classList.toggle("kk-idle", box.checked && !answer.steps[n].applied[1]),
    );
    const tried = trial;
    const inner = { ...host, ask: (request: object) => host.ask({ ...request, trial: tried }) };
    const all: Tab[] = [
      { title: "Counters of both", build: () => comparison.counters(answer) },
      { title: "Steps of both", build: () => comparison.steps(answer) },
      { title: "Source of both", build: () => comparison.source(answer) },
      { title: "B, step by step", build: () => host.explorer(answer.view) },
      ...answer.panels.map(({ kind, title, data }) => ({
        title: `B: ${title}`,
        build: () => panels[kind](data, inner),
      })),
    ];
    const open = results.querySelector('[aria-selected="true"]')?.textContent;
    const first = all.findIndex(({ title }) => title === open);
    results.replaceChildren(tabs("Comparison", all, Math.max(0, first)));
  }

  for (const each of [tile, block, run, ...passes.map(({ box }) => box)])
    each.addEventListener("change", update);
  reset();
  const switches = make(
    "div",
    "kk-passes",
    ...passes.map(({ name, box }) => make("label", "", box, make("code", "", name))),
  );
  Object.assign(switches, { role: "group", ariaLabel: "Passes" });
  const fields = make(
    "div",
    "kk-fields",
    ...[labelled("Tile", tile), labelled("Block", block), labelled("Reduce", reduce)],
    make("label", "kk-field", run, "Run B on the emulator"),
    button("kk-button", reset, "Reset"),
  );
  const hint = make(
    "div",
    "kk-quiet",
    "Passes in italics change nothing here. The notebook's variables stay as they are.",
  );
  return make("div", "", switches, fields, hint, asker.status, view);
}
