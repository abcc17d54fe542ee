// Python as coloured text: the generated source, and the diff of a step.
import { copyButton, focusable, make, reveal } from "./dom";
import type { Links } from "./links";

const KEYWORDS =
  "and|as|break|continue|def|elif|else|for|from|if|import|in|is|not|or|pass|raise|return|while|with";
const TOKEN = new RegExp(
  [
    /(?<comment>#.*)/,
    /(?<string>""".*?"""|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')/,
    /(?<decorator>^\s*@[\w.]+)/,
    /(?<function>(?<=\bdef )[^(]+)/,
    new RegExp(`(?<keyword>\\b(?:${KEYWORDS}|None|True|False)\\b)`),
    /(?<number>\b\d[\w.]*)/,
  ]
    .map(({ source }) => source)
    .join("|"),
  "g",
);

/** One line. */
export function highlighted(line: string): (Node | string)[] {
  const pieces: (Node | string)[] = [];
  let done = 0;
  for (const { 0: token, index, groups = {} } of line.matchAll(TOKEN)) {
    const kind = Object.keys(groups).find((name) => groups[name]);
    pieces.push(line.slice(done, index), make("span", `kk-${kind}`, token));
    done = index + token.length;
  }
  return [...pieces, line.slice(done)];
}

/** One line that may wrap, and then stays right of its own indentation. */
export function hanging(line: string, sign = ""): HTMLElement {
  const code = make("code", "kk-hanging", sign, ...highlighted(line));
  code.style.setProperty("--indent", `${sign.length + Math.max(0, line.search(/\S/)) + 2}ch`);
  return code;
}

function scrollable(className: string, label: string, lines: HTMLElement[]): HTMLElement {
  return focusable(label, make("pre", `kk-code kk-listing ${className}`, ...lines));
}

export function diffListing(diff: string): HTMLElement {
  const lines = diff.split("\n").map((line) => {
    if (line.startsWith("…")) return make("span", "kk-quiet", `${line}\n`);
    const tag = line.startsWith("+") ? "ins" : line.startsWith("-") ? "del" : "span";
    // A tiled kernel is ten levels deep, so each gets half its usual indentation.
    const narrow = line.replace(/(?<=^..) +/, (indent) => indent.slice(indent.length / 2));
    return make(tag, "", ...highlighted(narrow), "\n");
  });
  return scrollable("kk-diff", "The change as text", lines);
}

export function sourceListing(links: Links): HTMLElement {
  const { source, origins } = links.lowering;
  const lines = source
    .trimEnd()
    .split("\n")
    .map((text, n) => {
      const line = make("span", "", ...highlighted(text), "\n");
      line.dataset.number = String(n + 1);
      line.addEventListener("pointerenter", () =>
        links.point(origins[n] === "-" ? null : origins[n]),
      );
      return line;
    });
  const code = scrollable("kk-source", "The generated source", lines);
  code.addEventListener("pointerleave", () => links.point(null));

  function light() {
    const lit = links.sourceLines;
    lines.forEach((line, n) => line.classList.toggle("kk-lit", lit.includes(n)));
    if (lines[lit[0]] && !code.matches(":hover")) reveal(lines[lit[0]], code, 40);
  }
  links.watch(light);
  // A hidden box cannot scroll. Once shown, it skips any helpers that push the kernel far down.
  const kernel = lines.find(({ textContent }) => /^@\w+\.jit/.test(textContent));
  new ResizeObserver(() => {
    const below = (kernel?.offsetTop ?? 0) - code.offsetTop;
    if (!code.scrollTop && below > code.clientHeight / 2) code.scrollTop = below - 8;
    light();
  }).observe(code);

  const copy = copyButton(code, source);
  copy.classList.add("kk-copy");
  return make("div", "kk-copyable", copy, code);
}
