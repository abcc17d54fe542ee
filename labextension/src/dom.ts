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

export function folded(summary: string, ...children: Child[]) {
  return make("details", "", make("summary", "", summary), ...children);
}

/** Reasons put code between backticks. */
export function prose(text: string): Child[] {
  return text.split(/`([^`\n]+)`/).map((part, n) => (n % 2 ? make("code", "", part) : part));
}
