// A row of tabs over their pages.
import { button, contained, make, onKeys } from "./dom";

export const NO_TAB = -1;

export interface Tab {
  title: string;
  build(): Element | Promise<Element>;
}

/** A tab is built when it is first opened, and keeps its state. `first` may be NO_TAB. */
export function tabs(label: string, all: Tab[], first: number): HTMLElement {
  const pages = new Map<number, HTMLElement>();
  const heads = all.map(({ title }, n) => button("kk-tab", () => open(n), title));
  const list = make("div", "kk-tabs", ...heads);
  Object.assign(list, { role: "tablist", ariaLabel: label });
  const element = make("div", "kk-tabbed", list);
  let current = 0;

  function open(n: number) {
    current = Math.max(n, 0);
    if (all[n] && !pages.has(n)) {
      const page = contained(all[n].build);
      Object.assign(page, { className: "kk-page", role: "tabpanel", ariaLabel: all[n].title });
      pages.set(n, element.appendChild(page));
    }
    pages.forEach((page, m) => (page.hidden = m !== n));
    heads.forEach((head, m) => {
      Object.assign(head, { role: "tab", ariaSelected: String(m === n) });
      head.tabIndex = m === current ? 0 : -1;
    });
  }

  function move(n: number) {
    open((n + all.length) % all.length);
    heads[current].focus();
  }

  onKeys(list, {
    ArrowLeft: () => move(current - 1),
    ArrowRight: () => move(current + 1),
    Home: () => move(0),
    End: () => move(-1),
  });
  open(first);
  return element;
}
