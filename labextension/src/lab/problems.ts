// What a cell's outputs say is wrong with its lines.
import type { ICodeCellModel } from "@jupyterlab/cells";
import { MIME, type Mark, readView } from "../view";

// How Span.quoted, in kernelkit/errors.py, ends the message of an error.
const QUOTE =
  /^(?<message>[^]*)\n {2}line (?<line>\d+) \| (?<text>.*)\n +\| (?<gap> *)(?<carets>\^+)$/;
const SYNTAX = /^(?<message>.*) \(.*, line (?<line>\d+)\)$/;
const WIDE = /[\p{sc=Han}\p{sc=Hangul}\p{sc=Hiragana}\p{sc=Katakana}\p{EPres}\uff01-\uff60]/u;

export function problemsOf({ outputs, sharedModel }: ICodeCellModel): Mark[] {
  const marks: Mark[] = [];
  for (let n = 0; n < outputs.length; n++) {
    const output = outputs.get(n);
    if (output.type === "error") {
      const { ename, evalue } = output.toJSON();
      const mark = ofError(String(ename), String(evalue), sharedModel.getSource().split("\n"));
      // A failed check repeats a finding, whose own mark says more.
      if (mark && !marks.some(({ line, severity }) => line === mark.line && severity === "error")) {
        marks.push(mark);
      }
    } else if (MIME in output.data) marks.push(...readView(output.data[MIME]).marks);
  }
  return marks;
}

function ofError(name: string, value: string, lines: string[]): Mark | null {
  const quoted = QUOTE.exec(value)?.groups;
  if (quoted) {
    const { message, line, text, gap, carets } = quoted;
    const [start, end] = [gap, gap + carets].map(({ length }) => charactersIn(text, length));
    return { severity: "error", message, line: Number(line), text, start, end };
  }
  const magic = lines.findIndex((line) => line.trimStart().startsWith("%%kernelkit"));
  const syntax = /^(Syntax|Indentation|Tab)Error$/.test(name) ? SYNTAX.exec(value)?.groups : null;
  if (magic < 0 || (!syntax && name !== "OptionError")) return null;
  const line = Number(syntax?.line ?? magic + 1);
  const text = lines[line - 1] ?? "";
  const message = syntax?.message ?? value;
  return { severity: "error", message, line, text, start: 0, end: text.length };
}

/** Carets are counted in a terminal's columns, of which a character may fill none or two. */
function charactersIn(text: string, columns: number): number {
  let used = 0;
  const fits = (char: string) =>
    (used += /\p{Mn}/u.test(char) ? 0 : WIDE.test(char) ? 2 : 1) <= columns;
  return [...text].filter(fits).length;
}
