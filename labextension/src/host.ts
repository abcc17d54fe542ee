// What the explorer offers a panel, and what it needs from the page that shows it.

/** Answers have the shape that the asking panel agrees with Python. A failure is `{ error }`. */
// eslint-disable-next-line @typescript-eslint/no-explicit-any
export type Ask = (request: object) => Promise<any>;

export interface Host {
  /** Null with no live kernel. */
  ask: Ask | null;
  /** Lights a line in the cell's editor. With `text`, only if the line still reads so. */
  point(cellLine: number | null, text?: string): void;
  /** Renders another view in the saved form. */
  explorer(view: unknown): HTMLElement;
}

/** Called when a panel is first opened, since a kernel may come and go. */
export type Connect = () => Promise<Ask | null>;

/** The explorer only announces a line. JupyterLab's extension listens, where there is one. */
export const POINT_EVENT = "kernelkit:point";

export interface Pointed {
  line: number | null;
  text?: string;
}

export function pointFrom(element: Element, line: number | null, text?: string) {
  const detail: Pointed = { line, text };
  element.dispatchEvent(new CustomEvent(POINT_EVENT, { bubbles: true, detail }));
}
