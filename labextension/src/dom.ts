// Building elements.

type Child = Node | string | false;

/** Strings become text nodes, so nothing that a user wrote is read as markup. */
export function make<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  className: string,
  ...children: Child[]
): HTMLElementTagNameMap[Tag] {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...children.filter((child) => child !== false));
  return element;
}

export function button(className: string, action: () => void, ...children: Child[]) {
  const element = make("button", className, ...children);
  element.type = "button";
  element.addEventListener("click", action);
  return element;
}

/** With no `text`, it copies what `source` says at the time. */
export function copyButton(source: HTMLElement, text?: string): HTMLElement {
  const copy = button("kk-button", () => void copied(), "Copy");
  async function copied() {
    try {
      await navigator.clipboard.writeText(text ?? source.textContent);
      copy.textContent = "Copied";
    } catch {
      // Browsers keep the clipboard from a page that is served over plain HTTP.
      getSelection()?.selectAllChildren(source);
      copy.textContent = "Selected: now press Ctrl-C";
    }
  }
  copy.addEventListener("blur", () => (copy.textContent = "Copy"));
  return copy;
}

/** Lets the keyboard reach a box, to scroll it or to work its keys. */
export function focusable(label: string, element: HTMLElement): HTMLElement {
  return Object.assign(element, { tabIndex: 0, role: "group", ariaLabel: label });
}

export function folded(summary: string, ...children: Child[]) {
  return make("details", "", make("summary", "", summary), ...children);
}

/** Reasons put code between backticks. */
export function prose(text: string): (Node | string)[] {
  return text.split(/`([^`\n]+)`/).map((part, n) => (n % 2 ? make("code", "", part) : part));
}

/** For places that can hold no `<code>`. */
export function withoutBackticks(text: string): string {
  return text.replaceAll("`", "");
}

export function fault(error: unknown): HTMLElement {
  return make("div", "kk-quiet kk-fault", `This could not be drawn (${error}).`);
}

/** Stands in for an element until it is built, and keeps a fault in building it to itself. */
export function contained(build: () => Element | Promise<Element>): HTMLElement {
  const place = make("div", "");
  const show = (element: Element) => place.append(element);
  try {
    const built = build();
    if (built instanceof Promise) void built.catch(fault).then(show);
    else show(built);
  } catch (error) {
    show(fault(error));
  }
  return place;
}

/** Runs the action that is named after a key, unless that is pressed with Ctrl, Alt or Meta. */
export function onKeys(element: HTMLElement, actions: Record<string, () => void>) {
  element.addEventListener("keydown", (event) => {
    if (!Object.hasOwn(actions, event.key) || event.altKey || event.ctrlKey || event.metaKey)
      return;
    if (event.shiftKey && event.key.length > 1) return;
    event.preventDefault();
    actions[event.key]();
  });
}

/** Scrolls this one box, and never the page, by the least that brings an element into it. */
export function reveal(element: Element, box: HTMLElement, margin = 16) {
  const [inner, outer] = [element.getBoundingClientRect(), box.getBoundingClientRect()];
  const distance = (before: number, after: number) =>
    Math.min(before - margin, Math.max(0, after + margin));
  box.scrollTop += distance(inner.top - outer.top, inner.bottom - outer.bottom);
  box.scrollLeft += distance(inner.left - outer.left, inner.right - outer.right);
}
