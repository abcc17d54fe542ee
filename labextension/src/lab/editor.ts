// In a cell's editor: underline errors and findings, and light the line that a view points at.
import { StateEffect, StateField, type Text } from "@codemirror/state";
import { Decoration, EditorView, ViewPlugin, hoverTooltip } from "@codemirror/view";
import type { JupyterFrontEndPlugin } from "@jupyterlab/application";
import { CodeCellModel } from "@jupyterlab/cells";
import {
  CodeMirrorEditor,
  EditorExtensionRegistry,
  IEditorExtensionRegistry,
} from "@jupyterlab/codemirror";
import { INotebookTracker } from "@jupyterlab/notebook";
import { make, prose } from "../dom";
import { POINT_EVENT, type Pointed } from "../host";
import type { Mark } from "../view";
import { problemsOf } from "./problems";
import "./editor.css";

/** The line, if it still reads as it did in the run. Its indentation may differ. */
function lineOf(doc: Text, number: number, text?: string) {
  const line = Number.isInteger(number) && number >= 1 && number <= doc.lines && doc.line(number);
  return line && (text === undefined || line.text.trim() === text.trim()) ? line : null;
}

function underline(doc: Text, { severity, message, line: number, text, start, end }: Mark) {
  const line = lineOf(doc, number, text);
  if (!line) return [];
  const indent = line.text.search(/\S/);
  // Python counts characters, and the editor UTF-16 units.
  const [from, to] = [start, end].map(
    (column) => line.from + indent + [...text].slice(0, column).join("").trimStart().length,
  );
  const kind = severity === "error" ? "kk-mark-error" : "kk-mark-advice";
  const mark = Decoration.mark({ class: kind, severity, message });
  return from < Math.min(to, line.to) ? [mark.range(from, Math.min(to, line.to))] : [];
}

const setMarks = StateEffect.define<Mark[]>();
const underlines = StateField.define({
  create: () => Decoration.none,
  update(ranges, { changes, effects, newDoc, startState: { doc } }) {
    for (const effect of effects.filter((each) => each.is(setMarks))) {
      return Decoration.set(
        effect.value.flatMap((mark: Mark) => underline(newDoc, mark)),
        true,
      );
    }
    // A mark follows its line until that is edited.
    const filter = (from: number) =>
      !changes.touchesRange(doc.lineAt(from).from, doc.lineAt(from).to);
    return changes.empty ? ranges : ranges.update({ filter }).map(changes);
  },
  provide: (field) => EditorView.decorations.from(field),
});

const messages = hoverTooltip(({ state }, position) => {
  const dom = make("div", "kk-message");
  state.field(underlines).between(position, position, (_from, _to, { spec }) => {
    const label = make("b", "", spec.severity === "error" ? "Error: " : "Advice: ");
    dom.append(make("div", "", label, ...prose(spec.message)));
  });
  return dom.children.length
    ? { pos: position, create: () => ({ dom, offset: { x: 0, y: 6 } }) }
    : null;
});

const setLit = StateEffect.define<number | null>(); // where the line starts
const lit = StateField.define({
  create: () => Decoration.none,
  update(ranges, { docChanged, effects }) {
    for (const { value } of effects.filter((each) => each.is(setLit))) {
      return Decoration.set(
        value === null ? [] : Decoration.line({ class: "kk-pointed" }).range(value),
      );
    }
    return docChanged ? Decoration.none : ranges;
  },
  provide: (field) => EditorView.decorations.from(field),
});

function following(cell: CodeCellModel) {
  return ViewPlugin.define((view) => {
    let timer = 0;
    // Outputs may change while the editor is updating, when it takes no transaction.
    const refresh = () => {
      clearTimeout(timer);
      timer = setTimeout(() => {
        const marks = cell.isDisposed ? [] : problemsOf(cell);
        if (marks.length || view.state.field(underlines).size || view.state.field(lit).size) {
          view.dispatch({ effects: [setMarks.of(marks), setLit.of(null)] });
        }
      });
    };
    const { changed } = cell.outputs;
    changed.connect(refresh);
    refresh();
    return {
      destroy() {
        clearTimeout(timer);
        changed.disconnect(refresh);
      },
    };
  });
}

export const editor: JupyterFrontEndPlugin<void> = {
  id: "kernelkit-labextension:editor",
  description: "Marks kernelkit's errors and findings in a cell's editor.",
  autoStart: true,
  requires: [IEditorExtensionRegistry, INotebookTracker],
  activate(_app, editors: IEditorExtensionRegistry, notebooks: INotebookTracker) {
    editors.addExtension({
      name: "kernelkit-labextension:marks",
      factory: ({ model }) =>
        model instanceof CodeCellModel
          ? EditorExtensionRegistry.createImmutableExtension([
              underlines,
              messages,
              lit,
              following(model),
            ])
          : null,
    });

    let last: EditorView | undefined;
    document.addEventListener(POINT_EVENT, (event) => {
      const { line: number, text } = (event as CustomEvent<Pointed>).detail;
      const holdsIt = ({ node }: { node: Node }) => node.contains(event.target as Node);
      const cells = notebooks.find(holdsIt)?.content.widgets ?? [];
      last?.dispatch({ effects: setLit.of(null) });
      last = undefined;
      // A function may have been defined further up. Only its text can tell where.
      const upwards = cells.slice(0, cells.findIndex(holdsIt) + 1).reverse();
      for (const { editor } of text === undefined ? upwards.slice(0, 1) : upwards) {
        if (!(editor instanceof CodeMirrorEditor)) continue;
        const line = lineOf(editor.state.doc, number ?? 0, text);
        if (line) return (last = editor.editor).dispatch({ effects: setLit.of(line.from) });
      }
    });
  },
};
